package gate

import (
	"strings"
	"testing"
)

func TestMeasureCargo(t *testing.T) {
	site := projectWith(t, files{
		"Cargo.toml":      "[workspace]\nmembers = [\"calc\"]\nresolver = \"2\"\n",
		"calc/Cargo.toml": "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n",
		"calc/src/lib.rs": "pub mod sign;\n#[test]\n#[ignore = \"not yet\"]\nfn later() {}\n",
		"calc/src/sign.rs": `pub fn abs(n: i32) -> i32 { n.abs() }
#[cfg(test)]
mod tests {
    #[test]
    fn wrong() { println!("chatter"); assert_eq!(super::abs(-2), 3); }
}`,
		"calc/tests/api.rs": "#[test]\nfn works() { assert_eq!(calc::sign::abs(-1), 1); }\n",
	}, "cargo")
	m := measure(t, site, "cargo test -q --offline", withCoverage).
		is(false, "skip calc/src/lib.rs later", "fail calc/src/sign.rs sign::tests::wrong", "pass calc/tests/api.rs works")
	m.says("sign::tests::wrong", "left: 2", "right: 3")
	if strings.Contains(m.gate.Output, "logfile") || !strings.Contains(m.gate.Output, "left: 2") {
		t.Errorf("the output is not that of a plain run:\n%s", m.gate.Output)
	}
	measure(t, site, "cd calc && cargo --offline test -- --test-threads=1", only("calc/tests/api.rs")).is(true, "pass calc/tests/api.rs works")

	write(t, site, files{"calc/tests/api.rs": "#[test]\nfn works() { std::process::exit(0); }\n"})
	measure(t, site, "cargo test --offline --test api", everything).is(true, "unbuilt calc/tests/api.rs")
	write(t, site, files{"calc/tests/api.rs": "#[test]\nfn works() { calc::renamed(); }\n"})
	measure(t, site, "cargo test --offline", everything).is(false, "unbuilt calc/tests/api.rs")
}
