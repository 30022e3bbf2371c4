//! From flags and config to an agent. Every front end starts here.

use anyhow::{Context, Result, bail};
use trench_agent::{Agent, Event, Limits, Session, Sessions, Settings};
use trench_model::Catalog;

use crate::args::{Flags, Misuse};
use crate::choice::Chosen;
use crate::config::Config;
use crate::host::{Host, variable};
use crate::keys;
use crate::trust::{self, ProjectFile};

#[derive(Clone)]
pub struct Launcher {
    pub flags: Flags,
    pub host: Host,
    pub config: Config,
    pub catalog: Catalog,
    /// What the person types to trust the project, in the front end that they use.
    pub trust_command: &'static str,
}

impl Launcher {
    pub fn new(flags: Flags) -> Result<Self> {
        Launcher::on(Host::at(".".as_ref())?, flags)
    }

    pub fn on(host: Host, flags: Flags) -> Result<Self> {
        let config = Config::load(&host)?;
        let (catalog, trust_command) = (config.catalog()?, "`trench trust`");
        Ok(Launcher { flags, host, config, catalog, trust_command })
    }

    pub fn sessions(&self) -> Sessions {
        Sessions::new(&self.host.state_dir)
    }

    /// The id of this project's latest session.
    pub fn latest_session(&self) -> Result<String> {
        let latest = self.sessions().list(Some(&self.host.project.root)).next();
        Ok(latest.context("This project has no sessions yet.")?.id)
    }

    /// The session that the flags ask for.
    pub fn session(&self) -> Result<Session> {
        let Flags { resume, continue_latest, fork, .. } = &self.flags;
        let id = match resume {
            Some(id) if !id.is_empty() => id.clone(),
            None if !continue_latest && !fork => {
                return Ok(self.sessions().create(&self.host.project.root));
            }
            _ => self.latest_session()?,
        };
        Ok(if *fork { self.sessions().fork(&id) } else { self.sessions().open(&id) }?)
    }

    pub fn settings(&self, attended: bool) -> Result<Settings> {
        let Launcher { flags, host, config, catalog, .. } = self;
        let folder = |dir: &std::path::PathBuf| match host.project.resolve(dir) {
            Ok(real) if real.is_dir() => Ok(real),
            _ => bail!(Misuse(format!("--add-dir {} is not a folder.", dir.display()))),
        };
        let defaults = Settings::new(&host.project.cwd, &host.home)?;
        let sandbox = variable("TRENCH_SANDBOX").map(|name| name.parse()).transpose();
        Ok(Settings {
            add_dirs: flags.add_dir.iter().map(folder).collect::<Result<_>>()?,
            config_dir: host.config_dir.clone(),
            state_dir: host.state_dir.clone(),
            env: std::env::vars_os().collect(),
            withheld_env: (catalog.providers())
                .flat_map(|row| row.key_variables.iter().chain(&row.headers_variable))
                .cloned()
                .collect(),
            secret_files: config.secret_files.clone(),
            mode: flags.mode.or(config.mode).unwrap_or(defaults.mode),
            network: flags.network || config.network,
            allow: config.allow.clone(),
            sandbox: sandbox.map_err(|error| Misuse(format!("TRENCH_SANDBOX: {error}")))?,
            attended,
            limits: Limits { max_steps: flags.max_steps, max_cost: flags.max_cost },
            hooks: config.hooks.clone(),
            mcp: config.mcp.clone(),
            ..defaults
        })
    }

    pub fn agent(
        &self,
        chosen: &Chosen,
        session: Session,
        attended: bool,
        on_event: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Agent> {
        let settings = self.settings(attended)?;
        settings.limits.check_price(chosen.provider.model()).map_err(Misuse)?;
        for file in self.files_that_take_trust().iter().filter(|file| !file.is_trusted()) {
            let name = self.host.project.name(&file.path);
            on_event(Event::Notice {
                text: format!(
                    "{name} is not trusted as it is now, so it is ignored. {} shows and trusts it.",
                    self.trust_command
                ),
            });
        }
        let mut agent = Agent::new(&settings, chosen.provider.clone(), session, on_event)?;
        agent.mask_keys(keys::all_own(&self.host, &self.catalog));
        if let Some(model) = &self.config.delegate_model {
            let cheaper = self.connect(model, Some(&chosen.choice));
            let cheaper = cheaper.context("Cannot use delegate_model")?.provider;
            settings.limits.check_price(cheaper.model()).map_err(Misuse)?;
            agent.delegate_to(cheaper);
        }
        agent.remember_choice(chosen.choice.clone());
        Ok(agent)
    }

    /// The project's config files, and each tracked `.env` that holds a model's key.
    pub fn files_that_take_trust(&self) -> Vec<ProjectFile> {
        trust::files(&self.host, |file| {
            let found = keys::parse(&file.bytes);
            let mut names = self.catalog.providers().flat_map(|row| &row.key_variables);
            names.any(|name| found.get(name).is_some_and(|value| !value.is_empty()))
        })
    }

    /// Lets a session go on with another model.
    pub fn switch_model(&self, agent: &mut Agent, model: &str) -> Result<Chosen> {
        let chosen = self.connect(model, agent.session().choice())?;
        // The person may have stored a key for it just now.
        agent.mask_keys(keys::all_own(&self.host, &self.catalog));
        agent.set_provider(chosen.provider.clone());
        agent.remember_choice(chosen.choice.clone());
        Ok(chosen)
    }
}
