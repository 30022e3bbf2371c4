//! `trench doctor`: what is configured, and what this machine enforces. It asks no model.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::json;
use trench_agent::{Mode, Session, Settings};
use trench_shell::{Backend, Sandbox};

use crate::front::json;
use crate::inert::{inert, inert_line};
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
    rows.extend(exceptions(&settings));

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
    let backend = found.backend;
    let summary = match (settings.mode, backend) {
        (Mode::Full, _) => format!("none in full mode; the other modes would use {backend}"),
        (_, Backend::None) => "none: each command is asked about, and then runs unconfined".into(),
        _ => format!("{backend}, which refused a trial write"),
    };
    let mut rows = vec![("sandbox", summary)];
    if settings.mode != Mode::Full && backend != Backend::None {
        let outside = policy.git_dirs.iter().take(1).filter(|it| !it.starts_with(&policy.project));
        let more: String = outside.chain(&policy.add_dirs).map(|dir| shown(dir) + ", ").collect();
        let writes = match settings.mode {
            Mode::Plan => "temporary space and build caches; not the project".to_owned(),
            _ => format!(
                "the project, {more}temporary space and build caches; not git's hooks or config"
            ),
        };
        let network = match (policy.network, backend) {
            (true, _) => "the host's",
            (false, Backend::Seatbelt) => "loopback only",
            (false, _) => "only servers that commands start",
        };
        rows.extend([
            ("writes", writes),
            ("reads", "all but credential stores, and Trench's config and state".into()),
            ("network", format!("{network}; none of the host's Unix sockets")),
        ]);
        rows.extend(found.limits.into_iter().map(|limit| ("limit", limit.to_owned())));
    }
    rows.extend(found.failures.into_iter().map(|failure| ("not used", failure)));
    rows
}

/// What gets more than the sandbox without a question.
fn exceptions(settings: &Settings) -> Rows {
    let hosts = settings.allow.hosts.iter().map(|host| format!("fetching from {host}"));
    let allowed = settings.allowed_commands().into_iter().chain(hosts);
    let mut rows: Rows = allowed.map(|text| ("allowed", text)).collect();
    for hook in &settings.hooks {
        let is_confined = hook.confined && settings.mode != Mode::Full;
        let place = if is_confined { "in the sandbox" } else { "unconfined" };
        let event = json!(hook.event);
        let (event, command) = (event.as_str().unwrap_or_default(), inert_line(&hook.command, 60));
        rows.push(("hook", format!("`{command}` at {event}, {place}")));
    }
    // A server's arguments and address may hold a token, so only its name is shown.
    for (name, server) in settings.mcp.iter().filter(|(_, server)| !server.disabled) {
        let kind = if server.command.is_some() { "an unconfined program" } else { "over HTTP" };
        rows.push(("mcp", format!("{name}, {kind}")));
    }
    rows
}

fn shown(path: &Path) -> String {
    path.display().to_string()
}
