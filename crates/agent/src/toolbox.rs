//! Tools of many types in one list, and the way from a model's arguments to a typed input.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};
use trench_model::{ToolCall, ToolSpec};

use crate::{Call, Effect, Output, Tool, ToolError};

/// The tools on offer.
#[derive(Clone, Default)]
pub(crate) struct Toolbox(Vec<Arc<Slot>>);

/// A [`Tool`] with its type forgotten.
struct Slot {
    name: &'static str,
    description: &'static str,
    effect: Effect,
    schema: Value,
    bind: Box<Bind>,
}

type Bind = dyn Fn(&Value) -> serde_json::Result<(String, Run)> + Send + Sync;
type Run = Box<dyn for<'a> FnOnce(&'a Call<'a>) -> BoxFuture<'a, Result<Output, ToolError>> + Send>;

/// A valid call, ready to run.
pub(crate) struct Bound {
    pub title: String,
    pub arguments: Value,
    /// Tells the model of arguments that the tool does not have.
    pub remark: Option<String>,
    pub run: Run,
}

impl Toolbox {
    /// Adds a tool, in place of any with the same name.
    pub fn add<T: Tool>(&mut self, tool: T) {
        let tool = Arc::new(tool);
        let bind = move |arguments: &Value| {
            let input = T::Input::deserialize(arguments)?;
            let (title, tool) = (tool.title(&input), Arc::clone(&tool));
            let run: Run = Box::new(|call| Box::pin(async move { tool.run(input, call).await }));
            Ok((title, run))
        };
        self.retain(|name, _| name != T::NAME);
        self.0.push(Arc::new(Slot {
            name: T::NAME,
            description: T::DESCRIPTION,
            effect: T::EFFECT,
            schema: schema_of::<T::Input>(),
            bind: Box::new(bind),
        }));
    }

    pub fn retain(&mut self, keep: impl Fn(&str, Effect) -> bool) {
        self.0.retain(|slot| keep(slot.name, slot.effect));
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        let spec = |slot: &Arc<Slot>| ToolSpec {
            name: slot.name.to_owned(),
            description: slot.description.to_owned(),
            schema: serde_json::value::to_raw_value(&slot.schema).expect("a value is valid JSON"),
        };
        self.0.iter().map(spec).collect()
    }

    pub fn effect(&self, name: &str) -> Effect {
        self.find(name).map_or(Effect::Unknown, |slot| slot.effect)
    }

    /// Checks a call. The error tells the model how to mend it.
    pub fn bind(&self, call: &ToolCall) -> Result<Bound, String> {
        let Some(slot) = self.find(&call.name) else {
            let names: Vec<_> = self.0.iter().map(|slot| slot.name).collect();
            return Err(format!("Unknown tool {:?}. Use one of: {}.", call.name, names.join(", ")));
        };
        let invalid = |error| format!("Not run: invalid arguments ({error}). {}", slot.usage());
        let mut given: serde_json::Map<_, _> =
            serde_json::from_str(&call.arguments).map_err(invalid)?;
        let mut unknown = Vec::new();
        given.retain(|_, value| !value.is_null());
        for (name, value) in &mut given {
            match slot.schema["properties"].get(name) {
                Some(schema) => unquote(value, schema),
                None => unknown.push(name.as_str()),
            }
        }
        let remark = (!unknown.is_empty())
            .then(|| format!("(Ignored: {}. {})", unknown.join(", "), slot.usage()));
        let arguments = Value::Object(given);
        let (title, run) = (slot.bind)(&arguments).map_err(invalid)?;
        Ok(Bound { title, arguments, remark, run })
    }

    fn find(&self, name: &str) -> Option<&Arc<Slot>> {
        self.0.iter().find(|slot| slot.name == name)
    }
}

impl Slot {
    fn usage(&self) -> String {
        let required = self.schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let names = self.schema["properties"].as_object().into_iter().flat_map(|map| map.keys());
        let mark = |name: &String| if required.contains(&json!(name)) { "" } else { "?" };
        let names: Vec<_> = names.map(|name| format!("{name}{}", mark(name))).collect();
        format!("{} takes a JSON object: {{{}}}.", self.name, names.join(", "))
    }
}

/// Small models quote numbers, booleans and lists. Where the schema rules out a string, there is
/// one thing that they can have meant.
fn unquote(value: &mut Value, schema: &Value) {
    if schema["type"].as_str().is_some_and(|kind| kind != "string")
        && let Some(Ok(parsed)) = value.as_str().map(serde_json::from_str)
    {
        *value = parsed;
    }
}

/// The smallest schema that says the same: no references, titles or formats, and an optional
/// argument is simply not required. It is also the dialect that every provider takes.
fn schema_of<T: JsonSchema>() -> Value {
    let trim = |schema: &mut Schema| {
        for key in ["title", "format", "minimum", "default"] {
            schema.remove(key);
        }
        if schema.get("description") == Some(&json!("")) {
            schema.remove("description");
        }
        for key in ["type", "enum"] {
            if let Some(Value::Array(choices)) = schema.get_mut(key) {
                choices.retain(|choice| !choice.is_null() && choice != "null");
            }
        }
        if let Some(kind) = schema.get_mut("type")
            && let Some([only]) = kind.as_array().map(Vec::as_slice)
        {
            *kind = only.clone();
        }
    };
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(trim));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.to_value()
}
