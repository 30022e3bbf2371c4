//! Providers, their quirks, and models' windows and prices, as rows of data.
//!
//! The built-in rows are in `catalog.toml`. A user's config has tables of the same shape, whose
//! fields add to those rows or replace theirs one by one.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use crate::{Error, Model, Price, Surcharge};

/// How long a reply may be where nobody has said.
const USUAL_MAX_OUTPUT: u64 = 16_384;

/// What is known of providers and models.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Catalog {
    #[serde(deserialize_with = "named")]
    providers: Rows<ProviderRow>,
    models: Rows<ModelRow>,
}

/// A service or a kind of server: `[providers.NAME]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderRow {
    /// What stands before the first `/` of a model's name.
    #[serde(skip)]
    pub name: String,
    /// The variables that may hold its key; the first wins.
    pub key_variables: Vec<String>,
    /// Whether it may work without a key even so.
    pub key_optional: bool,
    /// Where it is, unless the person says otherwise.
    pub base_url: Option<String>,
    /// The variable in which the person says otherwise.
    pub base_url_variable: Option<String>,
    /// The variable that holds more headers for it, as a gateway may want.
    pub headers_variable: Option<String>,
    /// The id of the model to use when none is named.
    pub default_model: Option<String>,
    /// Whether it runs on the person's own machine: free, and slow to start.
    pub local: bool,
    /// Its place in the order of preference; lower is sooner.
    pub(crate) rank: u32,
    pub(crate) format: Format,

    // For models that have no row.
    pub(crate) window: u64,
    pub(crate) max_output: Option<u64>,
    pub(crate) images: bool,

    /// Pages that may name the real window, relative to the base URL.
    pub(crate) window_paths: Vec<String>,
    /// How long to wait for a reply to start, and then for more of it.
    pub(crate) first_token_seconds: Option<f64>,
    pub(crate) stall_seconds: Option<f64>,
    /// A header that names the session, to keep it on one cache.
    pub(crate) session_header: Option<String>,

    // The quirks of Chat Completions servers.
    /// What the limit on output tokens is called.
    pub(crate) limit_field: String,
    /// Whether it takes `stream_options`.
    pub(crate) stream_options: bool,
    /// Whether effort is `reasoning.effort` and not `reasoning_effort`.
    pub(crate) nested_effort: bool,
    /// Whether thinking is turned on and off by `thinking.type`.
    pub(crate) thinking_switch: bool,
    pub(crate) replay_reasoning: ReplayReasoning,
    /// Models whose id starts so are cached only on request.
    pub(crate) cache_control_for: Option<String>,
    /// Whether each reply's calls must carry a thought signature.
    pub(crate) signed_calls: bool,
    /// Whether call ids must be nine letters and digits.
    pub(crate) short_ids: bool,
    /// Whether a user message may follow a tool's.
    pub(crate) user_after_tool: bool,
}

impl Default for ProviderRow {
    fn default() -> Self {
        ProviderRow {
            name: String::new(),
            key_variables: Vec::new(),
            key_optional: false,
            base_url: None,
            base_url_variable: None,
            headers_variable: None,
            default_model: None,
            local: false,
            rank: 100,
            format: Format::Chat,
            window: 128_000,
            max_output: None,
            images: true,
            window_paths: Vec::new(),
            first_token_seconds: None,
            stall_seconds: None,
            session_header: None,
            limit_field: "max_tokens".into(),
            stream_options: true,
            nested_effort: false,
            thinking_switch: false,
            replay_reasoning: ReplayReasoning::AsReceived,
            cache_control_for: None,
            signed_calls: false,
            short_ids: false,
            user_after_tool: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Format {
    Messages,
    Responses,
    Chat,
}

/// When reasoning goes back to a Chat Completions server.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReplayReasoning {
    AsReceived,
    /// On every assistant message, empty if need be.
    Always,
    Never,
}

/// A model: `[models."PROVIDER/ID"]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ModelRow {
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub images: Option<bool>,
    /// The effort to ask for when the person names none.
    pub effort: Option<String>,
    /// The levels that it takes.
    pub efforts: Option<Vec<String>>,
    pub thinking: Option<Thinking>,
    price: Option<PriceRow>,
}

/// How a model behind the Messages API is asked to think.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Thinking {
    Adaptive,
    Budget,
}

/// Cached input costs the same as other input, unless the row says otherwise.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PriceRow {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    long_context: Option<Surcharge>,
}

impl From<PriceRow> for Price {
    fn from(PriceRow { input, output, cache_read, cache_write, long_context }: PriceRow) -> Price {
        let (cache_read, cache_write) = (cache_read.unwrap_or(input), cache_write.unwrap_or(input));
        Price { input, output, cache_read, cache_write, long_context }
    }
}

/// All that the catalog knows of one model.
#[derive(Debug)]
pub(crate) struct Entry {
    pub model: Model,
    /// The name less its provider.
    pub id: String,
    pub provider: ProviderRow,
    pub row: ModelRow,
}

impl Catalog {
    /// The rows that come with Trench.
    pub fn builtin() -> Catalog {
        toml::from_str(include_str!("catalog.toml")).expect("the built-in catalog is tested")
    }

    /// Adds the rows of `other`. Where both have a row, the fields that `other` sets win.
    pub fn extend(&mut self, other: Catalog) {
        overlay(&mut self.providers, other.providers);
        overlay(&mut self.models, other.models);
        name(&mut self.providers);
    }

    /// Every provider, the preferred first.
    pub fn providers(&self) -> impl Iterator<Item = &ProviderRow> {
        let mut providers: Vec<_> = self.providers.values().map(|row| &row.value).collect();
        providers.sort_by_key(|provider| provider.rank);
        providers.into_iter()
    }

    /// The provider called `name`.
    pub fn provider(&self, name: &str) -> Option<&ProviderRow> {
        self.providers.get(name).map(|row| &row.value)
    }

    /// The models that have a row, by name.
    pub fn models(&self) -> impl Iterator<Item = Model> {
        self.models.keys().filter_map(|name| self.model(name).ok())
    }

    /// Whether `PROVIDER/ID` has a row. If not, its window is a guess.
    pub fn has_row(&self, name: &str) -> bool {
        self.models.contains_key(name)
    }

    /// What is known of `PROVIDER/ID`. Any id will do.
    pub fn model(&self, name: &str) -> Result<Model, Error> {
        self.entry(name).map(|entry| entry.model)
    }

    pub(crate) fn entry(&self, name: &str) -> Result<Entry, Error> {
        let (provider, id) = name.split_once('/').unwrap_or((name, ""));
        let Some(provider) = self.provider(provider).filter(|_| !id.is_empty()).cloned() else {
            let names: Vec<_> = self.providers().map(|provider| provider.name.as_str()).collect();
            let names = names.join(", ");
            return Err(Error::fatal(format!(
                "`{name}` names no model. Write PROVIDER/ID, where PROVIDER is one of {names}."
            )));
        };
        let row = self.models.get(name).or_else(|| self.models.get(without_date(name)?));
        let row = row.map(|row| row.value.clone()).unwrap_or_default();
        let model = Model {
            name: name.into(),
            window: row.window.unwrap_or(provider.window),
            max_output: row.max_output.or(provider.max_output).unwrap_or(USUAL_MAX_OUTPUT),
            images: row.images.unwrap_or(provider.images),
            price: row.price.map(Price::from).or_else(|| provider.local.then(Price::default)),
        };
        Ok(Entry { model, id: id.into(), provider, row })
    }
}

/// A snapshot such as `claude-haiku-4-5-20251001` or `gpt-6-sol-2026-09-01` shares its model's row.
fn without_date(name: &str) -> Option<&str> {
    ["-00000000", "-0000-00-00"].into_iter().find_map(|shape| {
        let (model, date) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        (date.replace(|c: char| c.is_ascii_digit(), "0") == shape).then_some(model)
    })
}

type Rows<T> = BTreeMap<String, Row<T>>;

/// A row, with the fields that were written, so that it can be laid over another.
#[derive(Clone, Debug)]
struct Row<T> {
    value: T,
    fields: toml::Table,
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Row<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = toml::Table::deserialize(deserializer)?;
        let value = fields.clone().try_into().map_err(D::Error::custom)?;
        Ok(Row { value, fields })
    }
}

fn overlay<T: DeserializeOwned>(rows: &mut Rows<T>, others: Rows<T>) {
    for (name, other) in others {
        let mut fields = rows.remove(&name).map(|row| row.fields).unwrap_or_default();
        fields.extend(other.fields);
        let value = fields.clone().try_into().expect("each field was valid in its own row");
        rows.insert(name, Row { value, fields });
    }
}

fn named<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Rows<ProviderRow>, D::Error> {
    let mut providers = Rows::deserialize(deserializer)?;
    name(&mut providers);
    Ok(providers)
}

fn name(providers: &mut Rows<ProviderRow>) {
    for (name, row) in providers {
        row.value.name.clone_from(name);
    }
}
