//! The bytes that are sent for three real test runs: 1,500 tests, of which four fail.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::agents::{Action, Agent};
use crate::project::Project;
use crate::run::{Bench, Step};
use crate::table;

const TESTS_EACH: u32 = 500;

struct Suite {
    command: &'static str,
    path: &'static str,
    head: &'static str,
    /// One test, with `NAME`, `SUM` and `REASON` to fill in.
    test: &'static str,
    failing: &'static [u32],
    /// What only the end of its output holds.
    summary: &'static str,
}

const SUITES: [Suite; 3] = [
    Suite {
        command: "python3 -m unittest -v",
        path: "test_sums.py",
        head: "import unittest\n\n\nclass Sums(unittest.TestCase):\n",
        test: "    def test_NAME(self):\n        self.assertEqual(2 + 2, SUM, 'REASON')\n",
        failing: &[120, 380],
        summary: "Ran 500 tests",
    },
    Suite {
        command: "node --test",
        path: "sums.test.js",
        head: "const test = require('node:test');\nconst assert = require('node:assert');\n",
        test: "test('NAME', () => assert.strictEqual(2 + 2, SUM, 'REASON'));\n",
        failing: &[250],
        summary: "pass 499",
    },
    Suite {
        command: "cargo test",
        path: "src/lib.rs",
        head: "",
        test: "#[test]\nfn NAME() {\n    assert_eq!(2 + 2, SUM, \"REASON\");\n}\n",
        failing: &[310],
        summary: "499 passed",
    },
];

fn name(test: u32) -> String {
    format!("adds_small_numbers_{test:03}")
}

fn reason(test: u32) -> String {
    format!("the sum of case {test} is off")
}

impl Suite {
    fn file(&self) -> (String, String) {
        let test = |n| {
            let sum = if self.failing.contains(&n) { "5" } else { "4" };
            self.test.replace("NAME", &name(n)).replace("SUM", sum).replace("REASON", &reason(n))
        };
        (
            self.path.to_owned(),
            self.head.to_owned() + &(0..TESTS_EACH).map(test).collect::<String>(),
        )
    }
}

pub fn measure(bench: &Bench, agents: &[Agent]) -> Result<bool> {
    let notes =
        (0..160).map(|n| format!("Note {n:03}: sums are checked in all three languages.\n"));
    let others = [
        ("NOTES.md", notes.collect()),
        ("Cargo.toml", "[package]\nname = 'sums'\nedition = '2021'\n[workspace]\n".to_owned()),
        (".gitignore", "target\nCargo.lock\n__pycache__\n".to_owned()),
    ];
    let files = others.into_iter().map(|(path, text)| (path.to_owned(), text));
    let project = Project::new(bench.scratch(), files.chain(SUITES.iter().map(Suite::file)))?;
    // Built once, so that the first agent does not see other output than the rest.
    let (mut cargo, _home) = bench.command(Path::new("cargo"))?;
    let built = cargo.args(["test", "--no-run", "-q"]).current_dir(project.root()).status();
    ensure!(built.context("could not run cargo")?.success(), "the Rust tests did not build");

    let read = |shows: &str| Step { action: Action::Read("NOTES.md".into()), shows: shows.into() };
    let run = |suite: &Suite| Step {
        action: Action::Run(suite.command.into()),
        shows: suite.summary.into(),
    };
    // An agent may rightly answer the second read with no more than "unchanged".
    let steps: Arc<[Step]> =
        [read("Note 159")].into_iter().chain(SUITES.iter().map(run)).chain([read("")]).collect();

    let figures = |agent| {
        let run = bench.run(agent, &project, &steps)?;
        let is_intact = |test: &&u32| {
            [name(**test), reason(**test)].iter().all(|part| run.last_request.contains(part))
        };
        let intact = SUITES.iter().flat_map(|suite| suite.failing).filter(is_intact).count();
        Ok(vec![run.all_bytes as f64 / 1e3, intact as f64])
    };
    let rows: Vec<_> = agents.iter().map(|agent| (agent, figures(agent))).collect();
    let columns = [("Sent in all", "KB"), ("Failures intact", "of 4")];
    Ok(table::print("Three test runs", &columns, 1, &rows))
}
