//! Where API keys come from: the environment, then stored keys, then the project's `.env`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use trench_model::{Catalog, ProviderRow};
use trench_workspace::secrets::dotenv;

use crate::host::{Host, variable};
use crate::trust;

pub struct Key {
    pub value: String,
    /// Where it was found, for the person.
    pub source: String,
}

/// A key that the person gave Trench: in the environment, or stored.
pub fn own(host: &Host, provider: &ProviderRow) -> Option<Key> {
    let set = |name: &String| Some(Key { value: variable(name)?, source: name.clone() });
    let stored = || among(&stored(host), &store(host), provider);
    provider.key_variables.iter().find_map(set).or_else(stored)
}

/// A key in the project's `.env`. Nothing else is ever taken from that file.
pub fn in_project(host: &Host, provider: &ProviderRow) -> Option<Key> {
    trust::env_files(host).into_iter().find_map(|file| {
        let key = among(&parse(&file.bytes), &file.path, provider)?;
        // Someone else's key would send the person's code to someone else's account.
        (file.is_trusted() || !trust::is_from_others(host, &file)).then_some(key)
    })
}

/// Every key that the person gave Trench, used or not, with its variable's name.
pub fn all_own(host: &Host, catalog: &Catalog) -> Vec<(String, String)> {
    let names = catalog.providers().flat_map(|row| &row.key_variables);
    let set = names.filter_map(|name| Some((name.clone(), variable(name)?)));
    set.chain(stored(host)).collect()
}

/// Stores a key for the owner alone, in a folder that commands cannot read.
pub fn save(host: &Host, provider: &ProviderRow, key: &str) -> Result<PathBuf> {
    let name = provider.key_variables.first().context("This provider takes no key")?;
    let key = key.trim();
    let is_plain = !key.is_empty() && key.chars().all(|c| c.is_ascii_graphic() && c != '\'');
    anyhow::ensure!(is_plain, "That is not an API key: keys have no spaces or quotes");
    let path = store(host);
    let mut keys = stored(host);
    keys.insert(name.clone(), key.to_owned());
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&host.state_dir)?;
    let mut file = tempfile::NamedTempFile::new_in(&host.state_dir)?;
    keys.iter().try_for_each(|(name, key)| writeln!(file, "{name}='{key}'"))?;
    file.persist(&path).with_context(|| format!("Cannot write {}", path.display()))?.sync_all()?;
    Ok(path)
}

fn store(host: &Host) -> PathBuf {
    host.state_dir.join("keys.env")
}

fn stored(host: &Host) -> BTreeMap<String, String> {
    parse(&trust::read_small(&store(host)).unwrap_or_default())
}

/// The provider's key among the `keys` of the file at `path`.
fn among(keys: &BTreeMap<String, String>, path: &Path, provider: &ProviderRow) -> Option<Key> {
    provider.key_variables.iter().find_map(|name| {
        let value = keys.get(name).filter(|value| !value.is_empty())?.clone();
        Some(Key { value, source: format!("{name} in {}", path.display()) })
    })
}

pub fn parse(bytes: &[u8]) -> BTreeMap<String, String> {
    dotenv::parse(bytes).into_iter().collect()
}
