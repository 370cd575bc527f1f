// JUnit XML. It has no specification: this follows Surefire, pytest, Vitest, jest-junit and node:test.
import { createCrashResults, createResults, formatTestId, type OutputParser, type TestResults } from './test-run.ts';

/** An element as fast-xml-parser returns it: attributes under `$`, and an array for each name of a child element. */
type XmlElement = { $?: Record<string, string> } & { [name in ElementName]?: XmlElement[] };
type ElementName = 'testsuites' | 'testsuite' | 'testcase' | 'failure' | 'error' | 'skipped';

const ROOT_TAG = /<testsuites?[\s>/]/;

function addTestCase(results: TestResults, testCase: XmlElement, suites: string[]) {
  const { file, classname, name } = testCase.$ ?? {};
  // Reporters repeat the file as the suite's name and as the class.
  const id = formatTestId(...new Set([file, ...suites, classname, name].map((part) => part?.trim())));
  const isTodo = testCase.skipped?.some((skipped) => skipped.$?.type === 'todo');
  if ((testCase.failure || testCase.error) && !isTodo) results.failed.push(id);
  else if (testCase.skipped) results.skipped.push(id);
  else results.passed.push(id);
}

/** Adds the test cases below `suite` to `results`, and returns the number of their failure and error elements. */
function addSuite(results: TestResults, suite: XmlElement, suites: string[]): number {
  let elementCount = 0;
  for (const testCase of suite.testcase ?? []) {
    addTestCase(results, testCase, suites);
    elementCount += (testCase.failure?.length ?? 0) + (testCase.error?.length ?? 0);
  }
  for (const child of suite.testsuite ?? []) elementCount += addSuite(results, child, [...suites, child.$?.name ?? '']);
  const declaredCount = Number(suite.$?.failures ?? 0) + Number(suite.$?.errors ?? 0);
  if (suite.failure || suite.error || !(declaredCount <= elementCount)) results.isComplete = false;
  return elementCount;
}

/** Returns no result for XML that is not a JUnit report. */
export async function parseJunitReport(xml: string): Promise<TestResults[]> {
  if (!ROOT_TAG.test(xml)) return [];
  const { XMLParser, XMLValidator } = await import('fast-xml-parser');
  if (XMLValidator.validate(xml) !== true) return [createCrashResults()];
  const parser = new XMLParser({
    ignoreAttributes: false,
    attributesGroupName: '$',
    attributeNamePrefix: '',
    isArray: (name, _path, _isLeaf, isAttribute) => !isAttribute && name !== '$',
  });
  // node:test reports an error outside any test in a comment.
  const results = { ...createResults(), isComplete: !xml.includes('<!-- Error: ') };
  try {
    const document: XmlElement = parser.parse(xml);
    if (!document.testsuites && !document.testsuite) return [];
    for (const root of document.testsuites ?? [document]) addSuite(results, root, []);
  } catch {
    // The parser throws on a document beyond its limits for nesting and entity expansion.
    return [createCrashResults()];
  }
  return [{ ...results, passedCount: results.passed.length, skippedCount: results.skipped.length }];
}

/** Reads a report that a runner printed, such as that of `node --test --test-reporter=junit`. */
export const parsePrintedJunit: OutputParser = (lines) => {
  const startIndex = lines.findIndex((line) => line.startsWith('<testsuites'));
  if (startIndex < 0) return [];
  const endIndex = lines.lastIndexOf('</testsuites>');
  return parseJunitReport(lines.slice(startIndex, endIndex < 0 ? undefined : endIndex + 1).join('\n'));
};
