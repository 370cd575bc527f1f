import { contract } from './contract.ts';

contract('builtin');
contract('claude');
contract('codex');
