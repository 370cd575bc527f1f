import { contract } from './contract.ts';

contract('gemini');
contract('copilot');
