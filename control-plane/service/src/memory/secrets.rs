//! Keeps credentials out of what every later prompt may have. Like masking, this catches accidents.

use std::sync::LazyLock;

use baton_store::Reader;
use regex::bytes::{RegexSet, RegexSetBuilder};

use crate::{ControlPlane, Error, Result};

const SECRETS_COMPARED: usize = 1000;
/// An account for a local model may have any word as its key.
const SHORTEST_KEY: usize = 12;

static SHAPES: LazyLock<RegexSet> = LazyLock::new(|| {
    let shapes = [
        r"\b(AKIA[0-9A-Z]{16}|AIza[\w-]{35}|gh[pousr]_\w{36}|github_pat_\w{40}|glpat-[\w-]{20}|xox[abps]-[\w-]{20})",
        r"\b(sk-[\w-]{0,20}[A-Za-z0-9_]{20}|[sr]k_live_\w{16}|npm_\w{36}|whsec_\S{20}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.)",
        r"-----BEGIN [A-Z ]*PRIVATE KEY",
        r"://[^\s/:@]+:[^\s/@$<{*][^\s/@]{3,}@",
        r#"(?i)(password|passwd|secret|token|api_?key)["']?\s*[=:]\s*["']?([a-z][\w+/-]{6,}\d|\d[\w+/-]{7,})"#,
        r"(?i)\bbearer\s+[\w.~+/-]{20}",
    ];
    RegexSetBuilder::new(shapes).unicode(false).build().expect("the test below compiles each pattern")
});

impl ControlPlane {
    /// The refusal does not say which secret it is, so that none can be guessed with it.
    pub(crate) async fn refuse_secrets(&self, db: &mut Reader, project: &str, text: &str) -> Result<()> {
        let keys = db.accounts(project).await?.into_iter().filter_map(|account| self.unseal(&account).ok());
        let mut values: Vec<_> = keys.map(|access| access.credential).filter(|key| key.len() >= SHORTEST_KEY).collect();
        for secret in db.secrets_after(project, "", SECRETS_COMPARED).await? {
            values.extend(db.sealed_secret(project, &secret.name).await?.and_then(|it| self.open_secret(it).ok()));
        }
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let dense = squeezed(text);
        if SHAPES.is_match(text.as_bytes()) || values.iter().any(|value| dense.contains(&squeezed(value))) {
            let remedy = "name the variable that holds it, and keep its value with `baton secret set`";
            return Err(Error::Invalid(format!("the text holds a secret, or what looks like one: {remedy}")));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::SHAPES;

    #[test]
    fn a_credential_is_told_from_talk_of_one() {
        let filler = "a1B2".repeat(10);
        for start in ["ghp_", "sk-ant-api03-", "Bearer ", "DB_PASSWORD=", "-----BEGIN RSA PRIVATE KEY----- "] {
            assert!(SHAPES.is_match(format!("Log in with {start}{filler}.").as_bytes()), "{start}");
        }
        assert!(SHAPES.is_match(b"Use postgres://app:hunter2@db/app."));
        for harmless in [
            "Read the token from GITHUB_TOKEN, and never print the password: mask it.",
            "Use postgres://app:$DB_PASSWORD@db/app, and set token=${API_TOKEN}.",
            "The sk-learn-compatible-estimator-wrapper needs a task-runner.",
        ] {
            assert!(!SHAPES.is_match(harmless.as_bytes()), "{harmless}");
        }
    }
}
