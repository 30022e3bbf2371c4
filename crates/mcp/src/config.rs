//! How a server is reached, as config files say it.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::Deserialize;
use serde_json::{Map, Value};

/// One server: a `command` to start, or a `url`. Its texts may hold `${NAME}` and
/// `${NAME:-default}`, which stand for environment variables.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    /// The program of a stdio server.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables on top of those that commands get.
    pub env: BTreeMap<String, String>,
    /// The folder to start it in, if not the project's root.
    pub cwd: Option<String>,
    /// The address of an HTTP server.
    pub url: Option<String>,
    /// Sent with each HTTP request.
    pub headers: BTreeMap<String, String>,
    /// How many seconds the server may stay silent.
    pub timeout: Option<u32>,
    /// Leaves the server out.
    pub disabled: bool,
    /// `stdio` or `http`, which `command` and `url` already imply.
    #[serde(rename = "type")]
    pub transport: Option<String>,
}

/// The keys of `.mcp.json` that mean the same to every client. Others add their own, and give
/// `timeout` in other units.
const SHARED_KEYS: [&str; 8] =
    ["command", "args", "env", "cwd", "url", "headers", "disabled", "type"];

/// The servers of a `.mcp.json` file.
pub fn parse_mcp_json(text: &str) -> serde_json::Result<BTreeMap<String, ServerConfig>> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default, rename = "mcpServers", alias = "servers")]
        servers: BTreeMap<String, Map<String, Value>>,
    }
    let server = |(name, mut keys): (String, Map<String, Value>)| {
        keys.retain(|key, value| SHARED_KEYS.contains(&key.as_str()) && !value.is_null());
        match ServerConfig::deserialize(keys) {
            Ok(config) => Ok((name, config)),
            Err(error) => Err(serde::de::Error::custom(format!("server {name}: {error}"))),
        }
    };
    serde_json::from_str::<File>(text)?.servers.into_iter().map(server).collect()
}

impl ServerConfig {
    /// The same with variables filled in from `env`, and `~/` in paths.
    pub(crate) fn expanded(mut self, env: &[(OsString, OsString)]) -> Result<Self, String> {
        for path in self.command.iter_mut().chain(&mut self.args).chain(&mut self.cwd) {
            if let Some(rest) = path.strip_prefix("~/") {
                *path = format!("${{HOME}}/{rest}");
            }
            *path = expand(path, env)?;
        }
        let values = self.env.values_mut().chain(self.headers.values_mut());
        for value in values.chain(&mut self.url) {
            *value = expand(value, env)?;
        }
        Ok(self)
    }
}

fn expand(mut text: &str, env: &[(OsString, OsString)]) -> Result<String, String> {
    let mut done = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, it)| (name, Some(it)));
        let value = env.iter().rfind(|(key, _)| key == name).and_then(|(_, value)| value.to_str());
        let value = value.filter(|value| !value.is_empty() || default.is_none()).or(default);
        done += before;
        done += value.ok_or_else(|| format!("its config needs the variable {name}. Set it."))?;
        text = after;
    }
    Ok(done + text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once_and_a_missing_one_is_named() {
        let env = [("A", "${B}"), ("EMPTY", "")].map(|(name, value)| (name.into(), value.into()));
        let expanded = expand("${A}/${B:-b}/${EMPTY:-e}/${EMPTY}/$A/${open", &env);
        assert_eq!(expanded.unwrap(), "${B}/b/e//$A/${open");
        assert!(expand("${TOKEN}", &env).unwrap_err().contains("TOKEN"));
    }

    #[test]
    fn other_clients_keys_are_passed_over_but_a_wrong_type_names_its_server() {
        let file =
            r#"{"mcpServers": {"a": {"command": "x", "timeout": 60000, "autoApprove": []}}}"#;
        assert_eq!(parse_mcp_json(file).unwrap()["a"].timeout, None);
        let error = parse_mcp_json(r#"{"mcpServers": {"docs": {"args": 1}}}"#).unwrap_err();
        assert!(error.to_string().contains("server docs"));
    }
}
