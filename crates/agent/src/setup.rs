//! Putting an agent together. Nothing here scans, connects or waits: all parts start lazily.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trench_mcp::ServerConfig;
use trench_shell::{Backend, Policy, Sandbox, Shell};
use trench_workspace::Project;
use trench_workspace::secrets::{BadGlob, Secrets};

use crate::checkpoints::Checkpoints;
use crate::guidance::{Instructions, Shelf};
use crate::hooks::{Hooks, unused_guards};
use crate::permissions::{Allow, Permissions, Warming};
use crate::route::Route;
use crate::surroundings::Surroundings;
use crate::{Control, Extension, Hook, Limits, Mode, Session, Shortcuts, tools};

/// Where an agent works and what it may do.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The folder to work in, and the project around it.
    pub project: Project,
    /// Further folders that count as the project.
    pub add_dirs: Vec<PathBuf>,
    /// The person's own config and instructions.
    pub config_dir: PathBuf,
    /// Where undo data goes.
    pub state_dir: PathBuf,
    /// The environment for commands. Model keys are taken out, and secrets in it are masked.
    pub env: Vec<(OsString, OsString)>,
    /// More variables that commands must not inherit.
    pub withheld_env: Vec<String>,
    /// Globs of more secret files.
    pub secret_files: Vec<String>,
    /// The mode to start in.
    pub mode: Mode,
    /// Whether every command gets the host's network.
    pub network: bool,
    /// What gets more than the sandbox without asking.
    pub allow: Allow,
    /// The only sandbox back end to try.
    pub sandbox: Option<Backend>,
    /// Whether somebody answers [`Event::Approval`](crate::Event::Approval). If not, whatever
    /// needs approval is refused.
    pub attended: bool,
    /// When to stop.
    pub limits: Limits,
    /// Commands to run at fixed points of the work.
    pub hooks: Vec<Hook>,
    /// MCP servers, by name.
    pub mcp: BTreeMap<String, ServerConfig>,
}

impl Settings {
    /// Unattended work in `cwd` with an empty environment, and Trench's usual folders in `home`.
    pub fn new(cwd: &Path, home: &Path) -> io::Result<Self> {
        let project = Project::discover(cwd, Some(home))?;
        Ok(Settings {
            mode: if project.holds_home() { Mode::Ask } else { Mode::Auto },
            project,
            add_dirs: Vec::new(),
            config_dir: home.join(".config/trench"),
            state_dir: home.join(".local/state/trench"),
            env: Vec::new(),
            withheld_env: Vec::new(),
            secret_files: Vec::new(),
            network: false,
            allow: Allow::default(),
            sandbox: None,
            attended: false,
            limits: Limits::default(),
            hooks: Vec::new(),
            mcp: BTreeMap::new(),
        })
    }

    /// What commands and the file tools may reach.
    pub fn policy(&self) -> Policy {
        let home = self.project.home.as_deref().unwrap_or(Path::new("/"));
        let mut policy = Policy::new(&self.project.root, home, &self.config_dir, &self.state_dir);
        if let Some(git) = self.project.git.as_ref().filter(|git| git.owned) {
            policy.git_dirs = vec![git.common.clone(), git.dir.clone()];
            policy.git_dirs.dedup();
        }
        policy.add_dirs = self.add_dirs.clone();
        policy.network = self.network;
        policy.withheld_env = self.withheld_env.clone();
        policy
    }
}

/// Why an agent could not be made.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// A glob in [`Settings::secret_files`] is not valid.
    #[error(transparent)]
    SecretFiles(#[from] BadGlob),
}

/// What the built-in tools are made from.
pub(crate) struct Parts<'a> {
    pub settings: &'a Settings,
    /// The session's own folder, which the model may read. It may not exist yet.
    pub folder: PathBuf,
    pub sandbox: Sandbox,
    pub shell: Arc<Shell>,
    pub checkpoints: Arc<Checkpoints>,
    pub secrets: Arc<Secrets>,
    pub control: Control,
    /// A tool that has news or facts for the model adds itself here.
    pub extensions: Vec<Arc<dyn Extension>>,
}

pub(crate) fn route(
    settings: &Settings,
    session: &Session,
    control: Control,
) -> Result<Route, SetupError> {
    let unsaved = || settings.state_dir.join("unsaved").join(session.id());
    let folder = session.folder().unwrap_or_else(unsaved);
    let mut policy = settings.policy();
    policy.readable.extend(trench_workspace::real_path(&folder));

    let roots = [std::slice::from_ref(&settings.project.root), &settings.add_dirs].concat();
    let text = |(name, value): &(OsString, OsString)| {
        (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
    };
    let of_servers =
        settings.mcp.values().flat_map(|it| it.env.clone().into_iter().chain(it.headers.clone()));
    let variables = settings.env.iter().map(text).chain(of_servers).collect();
    let secrets = Secrets::new(&roots, &settings.secret_files, variables)?;
    let secrets = Arc::new(secrets.starting_in(settings.project.cwd.clone()));

    let shelf = Shelf::new(settings, Arc::clone(&secrets), control.clone());
    let shortcuts = Arc::new(Shortcuts::find(Arc::clone(&shelf)));
    policy.readable.extend(shortcuts.folders());

    let sandbox = Sandbox::new(policy, settings.env.clone(), settings.sandbox);
    let shell = Arc::new(Shell::new(sandbox.clone()));
    let checkpoints = Checkpoints::new(settings, session.id(), shell.clone(), control.clone());
    let checkpoints = Arc::new(checkpoints);
    let mut parts = Parts {
        settings,
        folder,
        shell,
        checkpoints: checkpoints.clone(),
        sandbox,
        secrets,
        control,
        extensions: vec![
            Arc::new(Surroundings::new(settings.project.cwd.clone())),
            Arc::new(Instructions::new(shelf)),
            shortcuts.clone(),
            checkpoints.clone(),
        ],
    };
    let warming = Warming { sandbox: parts.sandbox.clone(), control: parts.control.clone() };
    parts.extensions.push(Arc::new(warming));
    let tools = tools::built_in(&mut parts);
    if !settings.hooks.is_empty() {
        parts.extensions.push(Arc::new(Hooks::new(&parts, session.id())));
    } else if let Some(notice) = unused_guards(settings) {
        parts.control.notice(notice);
    }
    let commands = Arc::new(tools::RunCommand::new(&parts));
    let Parts { sandbox, secrets, control, extensions, .. } = parts;
    let permissions = Arc::new(Permissions::new(settings, sandbox));
    Ok(Route {
        project: settings.project.clone(),
        tools,
        extensions,
        permissions,
        checkpoints,
        secrets,
        shortcuts,
        commands,
        control,
        changing: Arc::default(),
    })
}
