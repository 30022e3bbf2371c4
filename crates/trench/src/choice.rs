//! Which model to use, and how to reach it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use trench_agent::{History, ModelChoice, Session};
use trench_model::{Connection, Provider, ProviderRow, Replay, connect, list_models};

use crate::args::Misuse;
use crate::host::variable;
use crate::keys::{self, Key};
use crate::launcher::Launcher;

/// What to say when no model is configured.
pub const NO_MODEL: &str = "No model is set up. Do one of these:
  - set ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENROUTER_API_KEY, GEMINI_API_KEY or another key
  - start Ollama, llama.cpp or LM Studio
  - name any server: trench --model compatible/ID --base-url URL
Or watch `trench demo`, which needs no key.";

/// A model that is ready to be asked.
#[derive(Clone)]
pub struct Chosen {
    pub provider: Arc<dyn Provider>,
    pub choice: ModelChoice,
    key_source: Option<String>,
}

impl std::fmt::Display for Chosen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.choice.model)?;
        self.key_source.iter().try_for_each(|source| write!(f, " (key from {source})"))
    }
}

impl Launcher {
    /// The model that flags, the session, the config or the keys at hand point to, if any.
    pub async fn choose(&self, session: &Session) -> Result<Option<Chosen>> {
        let earlier = session.choice().filter(|choice| !choice.model.starts_with("replay/"));
        let named = (self.flags.model.clone())
            .or_else(|| variable("TRENCH_MODEL"))
            .or_else(|| earlier.map(|choice| choice.model.clone()))
            .or_else(|| self.config.model.clone());
        let model = match named {
            Some(model) => Some(model),
            None if self.flags.base_url.is_some() => {
                // Guessing a provider would send its key to this address.
                bail!(Misuse("--base-url needs --model, such as compatible/ID.".to_owned()))
            }
            None => self.discover().await,
        };
        model.map(|model| self.connect(&model, earlier)).transpose()
    }

    /// Reaches `model`. Flags win over how a resumed session reached it `earlier`.
    pub fn connect(&self, model: &str, earlier: Option<&ModelChoice>) -> Result<Chosen> {
        let (provider, id) = model.split_once('/').unwrap_or_default();
        let (flags, config) = (&self.flags, &self.config);
        // An address belongs to a provider, with all its models and no others: the key goes there.
        let is_first = flags.first_provider.get_or_init(|| provider.to_owned()) == provider;
        let sibling = earlier.filter(|choice| choice.model.split('/').next() == Some(provider));
        let earlier = earlier.filter(|choice| choice.model == model).cloned();
        let choice = ModelChoice {
            model: model.to_owned(),
            base_url: (flags.base_url.clone().filter(|_| is_first))
                .or_else(|| sibling?.base_url.clone()),
            effort: (flags.effort.clone())
                .or_else(|| earlier.as_ref()?.effort.clone())
                .or_else(|| config.effort.clone()),
            tool_calls: flags.tool_calls.or_else(|| earlier?.tool_calls).or(config.tool_calls),
        };
        if provider == "replay" {
            let path = Path::new(id);
            let log =
                if path.is_file() { History::open(path) } else { self.sessions().history(id) };
            let provider = Arc::new(Replay::new(log?.replies()?));
            return Ok(Chosen { provider, choice, key_source: None });
        }

        self.catalog.model(model).map_err(|error| Misuse(error.message))?;
        let row = self.catalog.provider(provider).expect("the catalog has just named it");
        let (key, key_source) = self.key(row).map(|key| (key.value, key.source)).unzip();
        let connection = Connection {
            model: model.to_owned(),
            key,
            base_url: choice.base_url.clone().or_else(|| base_url(row)),
            headers: row.headers_variable.as_deref().and_then(variable),
            effort: choice.effort.clone(),
            tool_calls: choice.tool_calls,
        };
        Ok(Chosen { provider: connect(&self.catalog, connection)?, choice, key_source })
    }

    /// The key that would be sent to a provider.
    pub fn key(&self, provider: &ProviderRow) -> Option<Key> {
        keys::own(&self.host, provider).or_else(|| keys::in_project(&self.host, provider))
    }

    /// The first provider with a key, or else the first local server that answers.
    async fn discover(&self) -> Option<String> {
        for find in [keys::own, keys::in_project] {
            for row in self.catalog.providers() {
                if let Some(id) =
                    row.default_model.as_ref().filter(|_| find(&self.host, row).is_some())
                {
                    return Some(format!("{}/{id}", row.name));
                }
            }
        }
        for row in self.catalog.providers().filter(|row| row.local) {
            let models = list_models(row, base_url(row).as_deref(), None).await.unwrap_or_default();
            if let Some(id) = models.first() {
                return Some(format!("{}/{id}", row.name));
            }
        }
        None
    }
}

/// The address that the environment gives a provider.
pub fn base_url(provider: &ProviderRow) -> Option<String> {
    variable(provider.base_url_variable.as_ref()?)
}
