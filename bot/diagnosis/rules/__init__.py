"""The rules that find causes, one module for each subject. A rule returns a finding, a wait or nothing."""
