//! `trench doctor`: what is configured, and what this machine enforces. It asks no model.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::json;
use trench_agent::{Session, Settings};
use trench_shell::{Backend, Sandbox};

use crate::front::json;
use crate::inert::inert;
use crate::launcher::Launcher;

type Rows = Vec<(&'static str, String)>;

pub async fn run(launcher: &Launcher) -> Result<()> {
    let (host, settings) = (&launcher.host, launcher.settings(false)?);
    let model = match launcher.choose(&Session::in_memory()).await {
        Ok(Some(chosen)) => chosen.to_string(),
        Ok(None) => "none is set up; see `trench models`".to_owned(),
        Err(error) => format!("{error:#}"),
    };
    let config = host.config_dir.join("config.toml");
    let mut rows = vec![
        ("version", env!("CARGO_PKG_VERSION").to_owned()),
        ("model", model),
        ("project", shown(&host.project.root)),
        ("config", shown(&config) + if config.exists() { "" } else { " (none)" }),
        ("state", shown(&host.state_dir)),
    ];
    for file in launcher.files_that_take_trust() {
        let state =
            if file.is_trusted() { "is trusted" } else { "is ignored until `trench trust`" };
        rows.push(("trust", format!("{} {state}", host.project.name(&file.path))));
    }
    rows.push(("mode", settings.mode.name().to_owned()));
    rows.extend(sandbox(&settings));
    let allow = &settings.allow;
    rows.extend(
        allow.network.iter().map(|prefix| ("allowed", format!("`{prefix}` with the network"))),
    );
    rows.extend(
        allow
            .unconfined
            .iter()
            .map(|prefix| ("allowed", format!("`{prefix}` outside the sandbox"))),
    );
    rows.extend(allow.hosts.iter().map(|host| ("allowed", format!("fetching from {host}"))));

    for (topic, text) in rows {
        match launcher.flags.json {
            true => json::print(&json!({"type": "check", "topic": topic, "text": text}))?,
            false => writeln!(io::stdout(), "{topic:<9} {}", inert(&text))?,
        }
    }
    Ok(())
}

fn sandbox(settings: &Settings) -> Rows {
    let sandbox = Sandbox::new(settings.policy(), settings.env.clone(), settings.sandbox);
    let (found, policy) = (sandbox.enforcement(), sandbox.policy());
    let mut rows = Rows::new();
    if found.backend == Backend::None {
        rows.push((
            "sandbox",
            "none: each command is asked about, and then runs unconfined".into(),
        ));
    } else {
        let unused =
            if settings.mode == trench_agent::Mode::Full { "; not used in full mode" } else { "" };
        let outside =
            policy.git_dirs.iter().take(1).filter(|dir| !dir.starts_with(&policy.project));
        let more: String = outside.chain(&policy.add_dirs).map(|dir| shown(dir) + ", ").collect();
        let network =
            if policy.network { "the host's" } else { "only servers that commands start" };
        rows.extend([
            ("sandbox", format!("{}, which refused a trial write{unused}", found.backend)),
            (
                "writes",
                format!(
                    "the project, {more}temporary space and build caches; not git's hooks or config"
                ),
            ),
            ("reads", "all but credential stores, and Trench's config and state".into()),
            ("network", format!("{network}; none of the host's Unix sockets")),
        ]);
    }
    rows.extend(found.limits.into_iter().map(|limit| ("limit", limit.to_owned())));
    rows.extend(found.failures.into_iter().map(|failure| ("not used", failure)));
    rows
}

fn shown(path: &Path) -> String {
    path.display().to_string()
}
