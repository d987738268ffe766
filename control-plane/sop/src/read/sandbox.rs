//! Reads a node's `sandbox`.

use std::net::{IpAddr, SocketAddr};

use super::fields::{self, Fields};
use super::scalars;
use crate::diagnostic::{Diagnostic, Problems};
use crate::yaml::Value;
use crate::{HostRule, Network, Sandbox};

/// Below these, not even a shell starts.
const MIN_MEMORY_BYTES: u64 = 8 << 20;
const MIN_PIDS: u32 = 4;
/// The kernel's own ceiling.
const MAX_PIDS: u32 = 1 << 22;

pub(super) fn read(value: &Value, problems: &Problems) -> Option<Sandbox> {
    let mut fields = Fields::of(value, "`sandbox`", problems)?;
    let sandbox = Sandbox {
        cpu_millis: fields.optional("cpu", cpu_millis),
        memory_bytes: fields.optional("memory", memory_bytes),
        pids: fields.optional("pids", |value| scalars::count(value, MIN_PIDS..=MAX_PIDS)),
        network: fields.optional("network", network).unwrap_or_default(),
    };
    fields.refuse_reserved(&["disk", "image"]);
    fields.finish();
    Some(sandbox)
}

fn cpu_millis(value: &Value) -> Result<u32, Diagnostic> {
    scalars::parsed(value, "a number of cores from 0.01 to 4096", "`2` or `0.5`", |text| {
        let millis = match text.strip_suffix('m') {
            Some(millis) => millis.parse().ok()?,
            None => text.parse::<f64>().ok()? * 1000.0,
        };
        (10.0..=4_096_000.0).contains(&millis).then_some(millis.round() as u32)
    })
}

fn memory_bytes(value: &Value) -> Result<u64, Diagnostic> {
    match scalars::size(value)? {
        ..MIN_MEMORY_BYTES => {
            let remedy = format!("allow at least {}MiB", MIN_MEMORY_BYTES >> 20);
            Err(Diagnostic::error(value.span, "no program starts in so little memory", remedy))
        }
        bytes => Ok(bytes),
    }
}

fn network(value: &Value) -> Result<Network, Diagnostic> {
    match scalars::text(value).as_deref() {
        Ok("none") => Ok(Network::None),
        Ok("open") => Ok(Network::Open),
        // A lone word without a dot is far more likely a mistake than a host.
        Ok(word) if !word.contains(['.', ':']) => {
            let remedy = format!("write `none`, `open`, or hosts in a list: `[{word}]`");
            Err(Diagnostic::error(value.span, format!("`{word}` is not a kind of network"), remedy))
        }
        _ => fields::items(value).iter().map(host_rule).collect::<Result<_, _>>().map(Network::Hosts),
    }
}

fn host_rule(value: &Value) -> Result<HostRule, Diagnostic> {
    let example = "`example.com`, `\"*.example.com\"` or `db.example.com:5432`";
    scalars::parsed(value, "a host", example, parse_host_rule)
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
