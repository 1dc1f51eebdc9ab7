"""Benchmarks of Voxlane and its peers."""
