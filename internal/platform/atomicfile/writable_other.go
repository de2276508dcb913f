//go:build !unix

package atomicfile

// mayWrite assumes the best: Windows tells only a process that tries.
func mayWrite(string) error { return nil }
