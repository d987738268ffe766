//! Settings: defaults, then `baton.toml` in the data folder, then `BATON_*` variables. Flags win
//! over all three, in the commands that have them.

mod oidc;
mod values;

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::time::Duration;

use baton_daemon::{ExtraMount, Offer, RuntimeConfiguration, SandboxSettings};
use baton_server::{CertificateFiles, Courier, Mailer, Retention};
use baton_sop::Network;
use figment::Figment;
use figment::providers::{Format, Serialized, Toml};
use serde::Deserialize;

pub use self::values::parse_time;
use self::values::{Age, Cores, Label, Size, Time};
use crate::exit::usage;

const DEFAULT_LEASE: Duration = Duration::from_secs(60);
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(60);
const DEFAULT_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(300);
const DAY: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_CERTIFICATE_LIFETIME: Duration = DAY.saturating_mul(30);
const DEFAULT_LOGIN_LIFETIME: Duration = DAY.saturating_mul(90);
const DEFAULT_RATE_LIMIT: NonZeroU32 = NonZeroU32::new(200).unwrap();
const DEFAULT_RETENTION: Duration = DAY.saturating_mul(90);
const DEFAULT_KEEP_UNUSED: Duration = DAY.saturating_mul(14);

/// Other `BATON_*` variables, such as a sandbox's, are not settings.
#[rustfmt::skip]
const FROM_VARIABLES: &[&str] = &[
    "server", "token",
    "listen", "advertise", "database", "blobs", "vault_key", "previous_vault_key", "lease", "certificate_lifetime",
    "login_lifetime", "tls_certificate", "tls_key", "origins", "rate_limit", "poll_interval", "webhook_hosts", "smtp",
    "mail_from",
    "join", "runner_name", "slots", "runner_cpu", "runner_memory", "disk_reserve", "checkpoint_interval",
    "server_metrics", "runner_metrics", "otlp", "log_format",
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub server: Option<String>,
    pub token: Option<String>,
    pub project: Option<String>,

    pub listen: Option<String>,
    pub advertise: Option<String>,
    pub database: Option<String>,
    pub blobs: Option<String>,
    pub vault_key: Option<String>,
    pub previous_vault_key: Option<String>,
    lease: Option<Time>,
    certificate_lifetime: Option<Time>,
    login_lifetime: Option<Time>,
    tls_certificate: Option<PathBuf>,
    tls_key: Option<PathBuf>,
    origins: Option<Words>,
    rate_limit: Option<NonZeroU32>,
    poll_interval: Option<Time>,
    webhook_hosts: Option<Words>,
    smtp: Option<String>,
    mail_from: Option<String>,
    retention: RetentionTable,
    oidc: Option<oidc::Table>,

    pub join: Option<String>,
    pub runner_name: Option<String>,
    labels: BTreeMap<String, Label>,
    pub slots: Option<NonZeroU16>,
    runner_cpu: Option<Cores>,
    runner_memory: Option<Size>,
    disk_reserve: Option<Size>,
    checkpoint_interval: Option<Time>,
    runtimes: BTreeMap<String, RuntimeConfiguration>,
    sandbox: SandboxTable,

    pub server_metrics: Option<String>,
    pub runner_metrics: Option<String>,
    otlp: Option<String>,
    pub log_format: LogFormat,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// The `[retention]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RetentionTable {
    logs: Option<Age>,
    snapshots: Option<Age>,
    caches: Option<Age>,
}

/// The `[sandbox]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SandboxTable {
    mounts: Vec<ExtraMount>,
    network: Option<Words>,
    proxy: Option<String>,
    no_proxy: Option<Words>,
    ca: Option<PathBuf>,
    images: Option<Words>,
    overlays: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a text in quotes, or a list of them")]
enum Words {
    One(String),
    Many(Vec<String>),
}

impl Settings {
    pub fn load(home: &Path) -> anyhow::Result<Self> {
        let file = home.join("baton.toml");
        let mut layers = Figment::new();
        if file.exists() {
            let saved = crate::definitions::read(&file)?;
            layers = layers.merge(Toml::string(&baton_sop::decode_text(&saved.path, &saved.content)?));
        }
        // As text, because figment's own provider would make a number of a project called 2027.
        let variable = |key: &str| std::env::var(variable_for(key)).ok().filter(|value| !value.is_empty());
        let variables: BTreeMap<_, _> = FROM_VARIABLES.iter().filter_map(|&key| Some((key, variable(key)?))).collect();

        layers.merge(Serialized::defaults(&variables)).extract_lossy().map_err(|error| {
            let place = match error.path.first() {
                Some(key) if variables.contains_key(key.as_str()) => variable_for(key),
                Some(_) => format!("`{}` in {}", error.path.join("."), file.display()),
                None => file.display().to_string(),
            };
            usage(format!("{place}: {}", error.kind))
        })
    }

    pub fn lease(&self) -> Duration {
        self.lease.map_or(DEFAULT_LEASE, |Time(time)| time)
    }

    pub fn certificate_lifetime(&self) -> Duration {
        self.certificate_lifetime.map_or(DEFAULT_CERTIFICATE_LIFETIME, |Time(time)| time)
    }

    pub fn login_lifetime(&self) -> Duration {
        self.login_lifetime.map_or(DEFAULT_LOGIN_LIFETIME, |Time(time)| time)
    }

    pub fn poll_interval(&self) -> Duration {
        self.poll_interval.map_or(DEFAULT_POLL_INTERVAL, |Time(time)| time)
    }

    pub fn rate_limit(&self) -> NonZeroU32 {
        self.rate_limit.unwrap_or(DEFAULT_RATE_LIMIT)
    }

    /// A relative path is one in the data folder.
    pub fn own_certificate(&self, home: &Path) -> anyhow::Result<Option<CertificateFiles>> {
        match (&self.tls_certificate, &self.tls_key) {
            (Some(chain), Some(key)) => Ok(Some(CertificateFiles { chain: home.join(chain), key: home.join(key) })),
            (None, None) => Ok(None),
            _ => Err(usage("`tls_certificate` and `tls_key` go together: set both")),
        }
    }

    /// As a browser writes them.
    pub fn origins(&self) -> anyhow::Result<Vec<String>> {
        let origin = |word: &str| match web_address(word).filter(|url| url.path() == "/") {
            Some(url) => Ok(url.origin().ascii_serialization()),
            None => Err(usage(format!("write each of `origins` like https://tools.example.com, and not as `{word}`"))),
        };
        self.origins.iter().flat_map(Words::each).map(origin).collect()
    }

    pub fn courier(&self) -> anyhow::Result<Courier> {
        let hosts = self.webhook_hosts.as_ref().map_or(vec!["open"], |words| words.each().collect());
        let hosts = Network::from_words(&hosts.into_iter().map(str::to_owned).collect::<Vec<_>>());
        let mailer = match (&self.smtp, &self.mail_from) {
            (Some(url), Some(from)) => Some(Mailer::new(url, from).map_err(usage)?),
            (None, None) => None,
            _ => return Err(usage("`smtp` and `mail_from` go together: set both")),
        };
        Ok(Courier { webhook_hosts: hosts.map_err(|problem| usage(format!("`webhook_hosts`: {problem}")))?, mailer })
    }

    /// It defaults to OpenTelemetry's own variables.
    pub fn otlp(&self) -> anyhow::Result<Option<String>> {
        let standard = |name: &str| {
            let variables = [format!("OTEL_EXPORTER_OTLP_TRACES_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")];
            variables.into_iter().find_map(|variable| std::env::var(variable).ok().filter(|value| !value.is_empty()))
        };
        // One that speaks HTTP was meant for another program.
        let inherited = standard("ENDPOINT").filter(|_| standard("PROTOCOL").is_none_or(|protocol| protocol == "grpc"));
        match self.otlp.clone().or(inherited).filter(|endpoint| !endpoint.is_empty()) {
            Some(endpoint) if web_address(&endpoint).is_none() => {
                Err(usage("write `otlp` as the URL of a collector's gRPC port, like http://localhost:4317"))
            }
            endpoint => Ok(endpoint),
        }
    }

    pub fn retention(&self) -> Retention {
        let or_default = |age: Option<Age>| age.map_or(DEFAULT_RETENTION, |Age(age)| age);
        Retention { logs: or_default(self.retention.logs), snapshots: or_default(self.retention.snapshots) }
    }

    pub fn labels(&self) -> impl Iterator<Item = (String, String)> {
        self.labels.iter().map(|(key, value)| (key.clone(), value.to_string()))
    }

    pub fn offer(&self) -> Offer {
        Offer {
            cpu_millis: self.runner_cpu.map(|cores| cores.millis),
            memory_bytes: self.runner_memory.map(|Size(bytes)| bytes),
            disk_reserve_bytes: self.disk_reserve.map(|Size(bytes)| bytes),
            keep_unused: self.retention.caches.map_or(DEFAULT_KEEP_UNUSED, |Age(age)| age),
        }
    }

    /// The proxy defaults to that of the usual variables.
    pub fn sandbox(&self) -> anyhow::Result<SandboxSettings> {
        let table = &self.sandbox;
        let variable = |name: &str| {
            let in_either_case =
                [name.to_owned(), name.to_lowercase()].into_iter().filter_map(|name| std::env::var(name).ok());
            in_either_case.into_iter().find(|value| !value.is_empty())
        };
        let network = table.network.as_ref().map(|words| Network::from_words(words.as_slice())).transpose();
        let network = network.map_err(|problem| usage(format!("`sandbox.network` in baton.toml: {problem}")))?;
        let proxy = table.proxy.clone().or_else(|| variable("HTTPS_PROXY")).filter(|proxy| !proxy.is_empty());
        let no_proxy = table.no_proxy.as_ref().map(|words| words.as_slice().join(",")).or_else(|| variable("NO_PROXY"));
        Ok(SandboxSettings {
            mounts: table.mounts.clone(),
            network: network.map(baton_server::network),
            proxy: proxy.map(checked_proxy).transpose()?,
            no_proxy: no_proxy.unwrap_or_default(),
            ca: table.ca.clone(),
            images: table.images.as_ref().map(|words| words.as_slice().to_vec()),
            overlays: table.overlays.unwrap_or(true),
            runtimes: self.runtimes.clone(),
            checkpoint_interval: self.checkpoint_interval.map_or(DEFAULT_CHECKPOINT_INTERVAL, |Time(time)| time),
        })
    }
}

fn web_address(text: &str) -> Option<url::Url> {
    url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn checked_proxy(given: String) -> anyhow::Result<String> {
    let url = if given.contains("://") { given } else { format!("http://{given}") };
    match url::Url::parse(&url) {
        Ok(parsed) if parsed.scheme() == "http" => Ok(url),
        // The value is not repeated, since it may hold a password.
        _ => Err(usage(
            "write `sandbox.proxy` or HTTPS_PROXY like http://proxy.example.com:3128, or set `sandbox.proxy = \"\"`",
        )),
    }
}

impl Words {
    /// A variable has them with commas between.
    fn each(&self) -> impl Iterator<Item = &str> {
        self.as_slice().iter().flat_map(|words| words.split(',')).map(str::trim).filter(|word| !word.is_empty())
    }

    fn as_slice(&self) -> &[String] {
        match self {
            Self::One(word) => std::slice::from_ref(word),
            Self::Many(words) => words,
        }
    }
}

fn variable_for(key: &str) -> String {
    format!("BATON_{}", key.to_uppercase())
}
