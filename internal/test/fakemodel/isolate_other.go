//go:build !linux

package fakemodel

import "testing"

// Isolate skips the test, because only Linux has network namespaces.
func Isolate(t *testing.T) bool {
	t.Helper()
	t.Skip("network namespaces need Linux")
	return false
}
