"""The lab: experiments, the benchmark and the calculator."""
