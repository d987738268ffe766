//! Checks the operator's mounts, proxy and CA, and puts them in the form that sandboxes need.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, ensure};
use baton_gateway::Outside;
use baton_sandbox::{Additions, Mount};
use x509_parser::pem::Pem;

use crate::{ExtraMount, SandboxSettings};

const PEM_END: &str = "-----END CERTIFICATE-----";
const PEM_BEGIN: &str = "-----BEGIN CERTIFICATE-----";

/// `folder` takes the joined CA bundle.
pub(super) fn prepare(settings: &SandboxSettings, folder: &Path) -> anyhow::Result<(Additions, Outside)> {
    let mounts = settings.mounts.iter().map(mount).collect::<anyhow::Result<_>>()?;
    let certificates = settings.ca.as_deref().map(read_certificates).transpose()?.unwrap_or_default();
    let mut ca_bundle = None;
    if !certificates.is_empty() {
        let system = baton_sandbox::system_ca_bundle().map(fs::read_to_string).transpose()?.unwrap_or_default();
        let path = ca_bundle.insert(folder.join("ca-bundle.pem"));
        fs::write(&path, format!("{system}\n{}", certificates.concat()))?;
        fs::set_permissions(path, Permissions::from_mode(0o644))?;
    }
    let outside = Outside { proxy: settings.proxy.clone(), no_proxy: settings.no_proxy.clone(), certificates };
    Ok((Additions { mounts, ca_bundle }, outside))
}

fn mount(ExtraMount { source, target, writable }: &ExtraMount) -> anyhow::Result<Mount> {
    let target = target.as_ref().unwrap_or(source).clone();
    ensure!(
        source.is_absolute() && target.is_absolute(),
        "`sandbox.mounts` takes absolute paths, and {} is not",
        source.display()
    );
    ensure!(
        target.parent().is_some() && !target.starts_with("/workspace") && !target.starts_with("/baton"),
        "`sandbox.mounts` cannot put anything at {}: choose another `target`",
        target.display()
    );
    let source = source.canonicalize().with_context(|| format!("`sandbox.mounts` names {}", source.display()))?;
    Ok(Mount::Bind { source, target, writable: *writable })
}

/// Only the certificates: the file may hold the CA's key too.
fn read_certificates(path: &Path) -> anyhow::Result<Vec<String>> {
    let bytes = fs::read(path).with_context(|| format!("`sandbox.ca` names {}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes);
    let bodies = text.split(PEM_BEGIN).skip(1).filter_map(|rest| rest.split_once(PEM_END));
    let certificates: Vec<_> = bodies.map(|(body, _)| format!("{PEM_BEGIN}{body}{PEM_END}\n")).collect();
    let is_valid = |text: &String| Pem::iter_from_buffer(text.as_bytes()).flatten().any(|pem| pem.parse_x509().is_ok());
    ensure!(
        !certificates.is_empty() && certificates.iter().all(is_valid),
        "`sandbox.ca` names {}, which is not certificates in PEM: convert it with `openssl x509`",
        path.display()
    );
    Ok(certificates)
}
