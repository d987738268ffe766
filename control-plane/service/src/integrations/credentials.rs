//! The tokens and keys of repositories and trackers: stored sealed, and opened for one call or one lease.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::vault::Sealed;
use crate::{ControlPlane, Error, Remote, Result, Tracker};

const MAX_TOKEN_BYTES: usize = 4 << 10;
const MAX_KEY_BYTES: usize = 32 << 10;
/// Any name will do where the token is the password.
const PLAIN_GIT_USER: &str = "git";

/// What there is none of is empty.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Credentials {
    pub token: String,
    pub ssh_key: String,
    pub webhook_secret: String,
}

/// How a runner reaches a repository.
#[derive(Default)]
pub struct GitOrigin {
    /// Or a path.
    pub url: String,
    pub user: String,
    pub token: String,
    pub ssh_key: String,
    pub host_key: String,
}

impl ControlPlane {
    pub(crate) fn seal_json(&self, place: &str, credentials: &impl Serialize) -> Result<Vec<u8>> {
        self.vault.seal(place, &serde_json::to_string(credentials).map_err(baton_store::Error::from)?)
    }

    pub(super) fn credentials_of_remote(&self, remote: &Remote) -> Result<Credentials> {
        let place = Sealed::Repository.place(&remote.project, &remote.name);
        self.open_json(&place, &remote.sealed_credentials, &remote.name)
    }

    pub(super) fn credentials_of_tracker(&self, tracker: &Tracker) -> Result<Credentials> {
        let place = Sealed::Tracker.place(&tracker.project, &tracker.name);
        self.open_json(&place, &tracker.sealed_credentials, &tracker.name)
    }

    pub(crate) fn open_json<T: DeserializeOwned>(&self, place: &str, sealed: &[u8], name: &str) -> Result<T> {
        let opened = self.vault.open(place, sealed).and_then(|text| serde_json::from_str(&text).ok());
        opened
            .ok_or_else(|| Error::Refused(format!("the token of `{name}` was stored under another key: add it again")))
    }

    pub(crate) fn git_origin(&self, remote: &Remote) -> Result<GitOrigin> {
        let Credentials { token, ssh_key, .. } = self.credentials_of_remote(remote)?;
        let Some(web) = web_url(&remote.url) else {
            // Git needs no token here, so no runner sees the forge's.
            let host_key = remote.host_key.clone();
            return Ok(GitOrigin { url: remote.url.clone(), ssh_key, host_key, ..GitOrigin::default() });
        };
        let usual_user = remote.forge.as_ref().map_or(PLAIN_GIT_USER, |forge| forge.kind.git_user());
        let user = Some(web.username()).filter(|user| !user.is_empty()).unwrap_or(usual_user).to_owned();
        Ok(GitOrigin { url: remote.url.clone(), user, token, ..GitOrigin::default() })
    }
}

pub(crate) fn web_url(text: &str) -> Option<url::Url> {
    url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(super) fn checked_token(token: &str) -> Result<String> {
    let token = token.trim();
    if token.len() > MAX_TOKEN_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let remedy = "check what was piped in, and give an SSH key with `--ssh-key`";
        return Err(Error::Invalid(format!("a token is one word of ASCII characters: {remedy}")));
    }
    Ok(token.to_owned())
}

pub(super) fn checked_ssh_key(key: &str) -> Result<String> {
    /// How OpenSSH's form begins if its cipher is `none`.
    const UNENCRYPTED: &str = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU";

    // `ssh` takes no space around a line, which pasting often adds.
    let key = key.trim_start_matches('\u{feff}').trim().lines().map(str::trim).collect::<Vec<_>>().join("\n");
    if key.contains("ENCRYPTED") || (key.contains("OPENSSH PRIVATE KEY") && !key.contains(UNENCRYPTED)) {
        return Err(Error::Invalid("the SSH key has a passphrase: make one without, by `ssh-keygen -N ''`".into()));
    }
    if !key.is_empty() && (!key.contains("PRIVATE KEY-----") || key.len() > MAX_KEY_BYTES) {
        return Err(Error::Invalid(
            "the SSH key is no private key in OpenSSH's or PEM's form: give the file without `.pub`".into(),
        ));
    }
    Ok(key)
}

/// Takes a line of `ssh-keyscan`, of `known_hosts` or of a `.pub` file.
pub(super) fn checked_host_key(line: &str) -> Result<String> {
    let is_type = |word: &&str| ["ssh-", "ecdsa-", "sk-"].iter().any(|start| word.starts_with(start));
    let words: Vec<_> = line.split_whitespace().collect();
    match words.windows(2).find(|pair| is_type(&pair[0]) && pair[1].starts_with("AAAA")) {
        Some(pair) => Ok(pair.join(" ")),
        None if words.is_empty() => Ok(String::new()),
        None => Err(Error::Invalid("write the host key like `ssh-ed25519 AAAA…`, as `ssh-keyscan` prints it".into())),
    }
}
