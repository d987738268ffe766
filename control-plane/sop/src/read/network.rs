//! Reads a `network`: a node's, or a ceiling.

use std::net::{IpAddr, SocketAddr};

use super::{fields, scalars};
use crate::diagnostic::Diagnostic;
use crate::yaml::Value;
use crate::{HostRule, Network};

const MAX_HOSTS: usize = 200;
const HOST_EXAMPLES: &str = "`example.com`, `\"*.example.com\"` or `db.example.com:5432`";

impl Network {
    /// From `none`, or from `open` and hosts, as a flag or a setting gives them.
    pub fn from_words(words: &[String]) -> Result<Self, String> {
        let mut network = Self::default();
        for word in words.iter().filter(|word| *word != "none") {
            network.add(word).ok_or_else(|| format!("`{word}` is not a host: write it like {HOST_EXAMPLES}"))?;
        }
        Ok(network)
    }

    fn add(&mut self, word: &str) -> Option<()> {
        match word {
            "open" => self.open = true,
            "none" => return None,
            host => self.hosts.push(parse_host_rule(host)?),
        }
        Some(())
    }
}

pub(crate) fn read(value: &Value) -> Result<Network, Diagnostic> {
    let mut network = Network::default();
    match scalars::text(value).as_deref() {
        Ok("none") => return Ok(network),
        // A lone word without a dot is far more likely a mistake than a host.
        Ok(word) if word != "open" && !word.contains(['.', ':']) => {
            let remedy = format!("write `none`, `open`, or hosts in a list: `[{word}]`");
            return Err(Diagnostic::error(value.span, format!("`{word}` is not a kind of network"), remedy));
        }
        _ => {}
    }
    for item in fields::items(value) {
        scalars::parsed(item, "a host", HOST_EXAMPLES, |word| network.add(word))?;
    }
    if network.hosts.len() > MAX_HOSTS {
        return Err(Diagnostic::error(
            value.span,
            format!("a network has at most {MAX_HOSTS} hosts"),
            "use `*.` or `open`",
        ));
    }
    Ok(network)
}

fn parse_host_rule(text: &str) -> Option<HostRule> {
    if let Ok(address) = text.parse::<SocketAddr>() {
        return Some(HostRule { host: address.ip().to_string(), subdomains: false, port: Some(address.port()) });
    }
    if let Ok(address) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Some(HostRule { host: address.to_string(), subdomains: false, port: None });
    }
    let (name, port) = match text.split_once(':') {
        Some((name, port)) => (name, Some(port.parse().ok().filter(|&port| port > 0)?)),
        None => (text, None),
    };
    let host = name.strip_prefix("*.").unwrap_or(name).trim_end_matches('.');
    let is_label = |label: &str| {
        !label.is_empty()
            && label.chars().all(|character| character.is_ascii_alphanumeric() || "-_".contains(character))
    };
    let rule = HostRule { host: host.to_ascii_lowercase(), subdomains: name.starts_with("*."), port };
    host.split('.').all(is_label).then_some(rule)
}
