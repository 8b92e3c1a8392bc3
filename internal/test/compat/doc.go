// Package compat holds today's code to what has been released: its stored formats, and the names that people and
// programs use. It has only tests. Everything in testdata was written by the release, commit 4d50aae, and is never edited.
package compat
