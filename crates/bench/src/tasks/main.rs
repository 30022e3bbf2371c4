//! Gives small tasks to a real model, through Trench or pi, and counts what is solved.

mod task;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use task::{Task, limited};
use trench_testkit::{KEY, Project, Run, Value, json};

/// Runs small tasks with a real model. pi confines nothing: run it on a disposable machine.
#[derive(Parser)]
struct Args {
    agent: Agent,
    /// The agent's executable
    program: PathBuf,
    /// A Chat Completions endpoint, such as http://127.0.0.1:8080/v1
    #[arg(long)]
    url: String,
    /// The model's id there
    #[arg(long)]
    model: String,
    /// The variable that holds the endpoint's key, if it needs one
    #[arg(long, value_name = "NAME")]
    key_variable: Option<String>,
    /// Run only the tasks whose names contain one of these
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// The time limit for one task
    #[arg(long, default_value_t = 180)]
    seconds: u64,
    /// Where to keep each run's JSON events
    #[arg(long, value_name = "DIR")]
    transcripts: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Agent {
    Trench,
    Pi,
}

/// What an agent's events say of its run.
#[derive(Default)]
struct Report {
    answer: String,
    tokens_in: u64,
    tokens_out: u64,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut tasks = Task::all();
    tasks.retain(|task| args.only.is_empty() || args.only.iter().any(|it| task.name.contains(it)));
    let (mut solved, mut tokens_in, mut tokens_out, mut seconds) = (0, 0, 0, 0.0);

    println!("| Task | Solved | Tokens in | Tokens out | Seconds |\n|---|---|---:|---:|---:|");
    for task in &tasks {
        ensure!(
            task.is_sound(),
            "the check of {} does not work here; is its language installed?",
            task.name
        );
        let (project, began) = (task.lay_out(), Instant::now());
        let run = args.run(task, &project)?;
        let took = began.elapsed().as_secs_f64();
        if let Some(folder) = &args.transcripts {
            std::fs::create_dir_all(folder)?;
            std::fs::write(folder.join(format!("{}.jsonl", task.name)), &run.stdout)?;
        }
        let report = args.agent.read(&run.stdout);
        let is_solved = task.is_solved(&project, &report.answer);
        let verdict = if is_solved { "yes" } else { "no" };
        println!(
            "| {} | {verdict} | {} | {} | {took:.0} |",
            task.name, report.tokens_in, report.tokens_out
        );
        solved += usize::from(is_solved);
        tokens_in += report.tokens_in;
        tokens_out += report.tokens_out;
        seconds += took;
    }
    println!("| All | {solved} of {} | {tokens_in} | {tokens_out} | {seconds:.0} |", tasks.len());
    Ok(())
}

impl Args {
    fn run(&self, task: &Task, project: &Project) -> Result<Run> {
        let key = match &self.key_variable {
            Some(name) => std::env::var(name).with_context(|| name.clone())?,
            None => KEY.to_owned(),
        };
        let mut command = limited(project, self.seconds, std::path::absolute(&self.program)?);
        let model = format!("compatible/{}", self.model);
        match self.agent {
            Agent::Trench => {
                command.env("TRENCH_API_KEY", key).args(["--json", "--base-url", &self.url])
            }
            Agent::Pi => {
                let config = json!({"providers": {"compatible": {
                    "baseUrl": self.url, "api": "openai-completions", "apiKey": key,
                    "models": [{"id": self.model}],
                }}});
                project.write(project.home().join(".pi/agent/models.json"), config.to_string());
                command.args(["--offline", "--mode", "json"])
            }
        };
        command.args(["--model", &model, "-p", &task.prompt]);
        Ok(Run::within(Duration::from_secs(self.seconds + 30), &mut command, ""))
    }
}

impl Agent {
    fn read(self, events: &str) -> Report {
        let mut report = Report::default();
        for event in events.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            let (message, kind) = (&event["message"], event["type"].as_str());
            let (usage, input, output, answer) = match (self, kind) {
                (Agent::Trench, Some("result")) => {
                    let input = ["input_tokens", "cache_read_tokens", "cache_write_tokens"];
                    (&event["usage"], input, "output_tokens", vec![&event])
                }
                (Agent::Pi, Some("message_end")) if message["role"] == "assistant" => {
                    let blocks = message["content"].as_array().into_iter().flatten().collect();
                    (&message["usage"], ["input", "cacheRead", "cacheWrite"], "output", blocks)
                }
                _ => continue,
            };
            report.tokens_in += input.iter().filter_map(|key| usage[key].as_u64()).sum::<u64>();
            report.tokens_out += usage[output].as_u64().unwrap_or(0);
            report.answer = answer.iter().filter_map(|block| block["text"].as_str()).collect();
        }
        report
    }
}
