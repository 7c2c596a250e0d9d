import { Option } from 'commander';

export function realAwsOption(): Option {
  return new Option('--real-aws', "let handlers' own AWS clients reach the shell's account, not the embedded AWS");
}
