//! `trench models`: what can be used now, and what each other provider needs.

use std::io::{self, Write};

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::json;
use trench_model::{Model, ProviderRow, list_models};

use crate::choice::base_url;
use crate::inert::inert_line;
use crate::launcher::Launcher;

/// One provider, as the person could use it now.
struct Offer<'a> {
    provider: &'a ProviderRow,
    /// Why it can be used, or what it needs.
    state: String,
    models: Vec<Model>,
}

pub async fn run(launcher: &Launcher) -> Result<()> {
    let offers = offers(launcher).await;
    let mut out = io::stdout().lock();
    for Offer { provider, state, models } in offers {
        if !launcher.flags.json {
            writeln!(out, "{}: {state}", provider.name)?;
        }
        let default = provider.default_model.as_ref().map(|id| format!("{}/{id}", provider.name));
        for model in models {
            let is_default = Some(&model.name) == default.as_ref();
            // A server's own list says nothing of the window that it will give.
            let window = launcher.catalog.has_row(&model.name).then_some(model.window);
            if launcher.flags.json {
                let (input, output) = model.price.as_ref().map(|it| (it.input, it.output)).unzip();
                let row = json!({"type": "model", "name": model.name, "default": is_default,
                    "window": window, "input_usd": input, "output_usd": output});
                writeln!(out, "{row}")?;
                continue;
            }
            let name = inert_line(&model.name, 200);
            let window = window.map(|tokens| format!("{}k", tokens / 1000)).unwrap_or_default();
            let price = price(&model);
            let mark = if is_default { " (default)" } else { "" };
            writeln!(out, "  {name:<40} {window:>5}  {price}{mark}")?;
        }
    }
    if !launcher.flags.json {
        writeln!(out, "\nChoose with --model PROVIDER/ID. Ids that are not listed work too.")?;
    }
    Ok(())
}

/// The models that can be used now.
pub async fn usable(launcher: &Launcher) -> Vec<Model> {
    offers(launcher).await.into_iter().flat_map(|offer| offer.models).collect()
}

pub fn price(model: &Model) -> String {
    match model.price.as_ref().map(|price| (price.input, price.output)) {
        Some((0.0, 0.0)) => "free".to_owned(),
        Some((input, output)) => format!("${input:.2} in, ${output:.2} out per million tokens"),
        None => "price unknown".to_owned(),
    }
}

async fn offers(launcher: &Launcher) -> Vec<Offer<'_>> {
    join_all(launcher.catalog.providers().map(|row| offer(launcher, row))).await
}

async fn offer<'a>(launcher: &Launcher, provider: &'a ProviderRow) -> Offer<'a> {
    let (catalog, flags, prefix) =
        (&launcher.catalog, &launcher.flags, format!("{}/", provider.name));
    // `--base-url` belongs to the provider of `--model`, or else to the one that has no address.
    let is_meant =
        flags.model.as_ref().map_or(provider.base_url.is_none(), |it| it.starts_with(&prefix));
    let address = flags.base_url.clone().filter(|_| is_meant).or_else(|| base_url(provider));
    let key = launcher.key(provider);
    let mut models: Vec<_> =
        catalog.models().filter(|model| model.name.starts_with(&prefix)).collect();
    let needs = |state: String| Offer { provider, state, models: Vec::new() };

    let state = match (&key, provider.key_variables.first()) {
        _ if address.is_none() && provider.base_url.is_none() => {
            return needs("needs --base-url URL".into());
        }
        (None, Some(variable)) if !provider.key_optional => {
            return needs(format!("needs {variable}"));
        }
        (Some(key), _) if provider.default_model.is_some() => format!("key from {}", key.source),
        _ => match list_models(provider, address.as_deref(), key.as_ref().map(|key| &*key.value))
            .await
        {
            Ok(ids) => {
                models = ids
                    .iter()
                    .filter_map(|id| catalog.model(&format!("{prefix}{id}")).ok())
                    .collect();
                if ids.is_empty() { "running, with no model".into() } else { "running".into() }
            }
            Err(error) => return needs(error.message),
        },
    };
    Offer { provider, state, models }
}
