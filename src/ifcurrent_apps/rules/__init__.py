"""Keep the rule files of coding agents in step with the code they describe."""
