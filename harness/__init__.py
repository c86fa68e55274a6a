"""Throwaway servers and projects, shared by the tests, the chaos run and the benchmarks."""
