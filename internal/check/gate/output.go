package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/record"
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("(?m:" + strings.Join(patterns, "|") + ")")
}

var (
	// noise is what differs between two runs that fail in the same way.
	noise = anyOf(
		`\d{4}[-/]\d\d[-/]\d\d[T _]\d\d[:_]\d\d[:_]\d\d(?:[.,_]\d+)?(?:Z|[+-]\d\d:?\d\d)?`,
		`\b\d\d?:\d\d:\d\d(?:[.,]\d+)?`,
		`\b(?:\d+[hm])*\d+(?:\.\d+)? ?(?:[nuµm]?s|secs?|seconds?|milliseconds?|min)\b`,
		`\(cached\)`,
		`(?i:duration(?:_ms)?|time|elapsed)[:= ]+[\d.:]+`,
		`\b0x[0-9a-fA-F]{5,}\b`,
		`\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`,
		`(?:/[\w.@+-]+)*/(?:te?mp|var/folders)/[^\s:'"]*`,
		`(?:localhost|\b\d{1,3}(?:\.\d{1,3}){3}|\[?::1?\]?):\d+`,
		`(?i:\b(?:goroutine|pid|port|seed|node)[:= ]+\d+)`,
		`' \(\d+\) panicked`,
	)

	buildFailure = anyOf(
		// Go
		`\[(?:build|setup) failed\]$`,
		`^(?:vet: )?[^\s:]+\.go:\d+:\d+: `,
		// Rust
		`^error(?:\[E\d+\]:|: could not compile)`,
		// Python
		`^_* ?ERROR collecting `,
		`\berrors? during collection\b`,
		`^(?:E +)?(?:ModuleNotFoundError|ImportError|IndentationError)\b`,
		`^E +SyntaxError: |^ *\^+\n+SyntaxError: `,
		// JavaScript and TypeScript
		`\berror TS\d+:`,
		`\bCannot find (?:module|package) ['"]`,
		`\bERR_MODULE_NOT_FOUND\b`,
		`^(?:# )?SyntaxError: .*\n(?:# )? +at (?:wrapSafe|compileSourceTextModule|internalCompileFunction)\b`,
		`\bdoes not provide an export named\b`,
		`\bTest suite failed to run\b`,
		`\bFailed to (?:resolve import|load url|parse source)\b`,
		`\bTransform failed with \d+ error`,
		// Java, Kotlin, C#, C, C++ and Ruby
		`\bCOMPILATION ERROR\b|\bCompilation (?:failed|error)\b`,
		`\.java:\d+: error: `,
		`\berror CS\d+:`,
		`^\S+\.(?:c|cc|cpp|h|hpp|swift):\d+:\d+: (?:fatal )?error: |\bundefined reference to\b`,
		`\bcannot load such file\b|\berrors? occurred outside of examples\b`,
	)
)

// Fingerprint is equal for two sets of results that fail in the same way, whatever their timings,
// temporary paths, addresses and order of lines. It is empty when they are green.
func Fingerprint(results []record.Gate) string {
	if Green(results) {
		return ""
	}
	hash := sha256.New()
	for _, g := range results {
		switch {
		case !blocks(g):
		case g.TimedOut:
			// How far it got depends on the machine's load.
			fmt.Fprintf(hash, "%q timed out\n", g.Name)
		default:
			fmt.Fprintf(hash, "%q %d %q\n", g.Name, g.ExitCode, steadyLines(g.Output))
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func steadyLines(output string) []string {
	if len(output) >= keepHead+keepTail {
		// Where long output is cut moves with every digit of a timing, so only its very ends are compared.
		lines := strings.Split(output, "\n")
		if n := strings.Count(output[:keepHead/2], "\n"); n > 0 {
			n = min(n, 10)
			output = strings.Join(slices.Concat(lines[:n], lines[len(lines)-n:]), "\n")
		}
	}
	var lines []string
	for line := range strings.Lines(noise.ReplaceAllString(output, "~")) {
		lines = append(lines, strings.Join(strings.Fields(strings.Trim(line, "=\n")), " "))
	}
	slices.Sort(lines)
	return lines
}

// BuildFailure reports whether a gate failed on a compile, import or collection error, as opposed to an assertion.
func BuildFailure(g record.Gate) bool { return !g.Passed && buildFailure.MatchString(g.Output) }
