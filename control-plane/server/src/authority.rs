//! The installation's own certificate authority, made on first start.

use anyhow::Context;
use baton_proto::dial::SERVER_NAME;
use baton_proto::token::Fingerprint;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use tonic::transport::Identity;
use x509_parser::pem::parse_x509_pem;

use crate::DataFolder;

pub(crate) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate_pem: String,
    fingerprint: Fingerprint,
}

impl Authority {
    pub fn open(folder: &DataFolder) -> anyhow::Result<Self> {
        let key = folder.read_or_create("ca.key", || Ok(KeyPair::generate()?.serialize_pem().into()))?;
        let key = KeyPair::from_pem(str::from_utf8(&key)?).context("ca.key is damaged: restore it from a backup")?;
        let certificate_pem = String::from_utf8(folder.read_or_create("ca.pem", || self_signed(&key))?)?;
        let damaged = "ca.pem is damaged: restore it from a backup";
        let (_, pem) = parse_x509_pem(certificate_pem.as_bytes()).context(damaged)?;
        let issuer = Issuer::from_ca_cert_pem(&certificate_pem, key).context(damaged)?;
        Ok(Self { issuer, fingerprint: Fingerprint::of(&pem.contents), certificate_pem })
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub fn certificate_pem(&self) -> &str {
        &self.certificate_pem
    }

    /// A new certificate for this start. The `addresses` are for clients that verify in the usual
    /// way. The CA comes along in the chain, for those that know only its fingerprint.
    pub fn server_identity(&self, addresses: &[&str]) -> anyhow::Result<Identity> {
        let hosts = addresses.iter().map(|address| host_of(address)).filter(|host| host.is_ascii());
        let names = [SERVER_NAME, "localhost", "127.0.0.1", "::1"].into_iter().chain(hosts);
        let mut params = CertificateParams::new(names.map(str::to_owned).collect::<Vec<_>>())?;
        params.distinguished_name = named("Baton control plane");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = params.signed_by(&key, &self.issuer)?.pem() + &self.certificate_pem;
        Ok(Identity::from_pem(chain, key.serialize_pem()))
    }

    /// Good for client authentication only, so no runner can pose as the control plane.
    pub fn runner_certificate(&self, id: &str, key: &impl PublicKeyData) -> Result<String, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name = named(id);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Ok(params.signed_by(key, &self.issuer)?.pem())
    }
}

/// The runner that a verified certificate was issued to.
pub(crate) fn runner_id(certificate_der: &[u8]) -> Option<String> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate_der).ok()?;
    let name = certificate.subject().iter_common_name().next()?;
    name.as_str().ok().map(str::to_owned)
}

fn self_signed(key: &KeyPair) -> anyhow::Result<Vec<u8>> {
    let mut params = CertificateParams::default();
    params.distinguished_name = named("Baton CA");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params.self_signed(key)?.pem().into())
}

fn named(common_name: &str) -> DistinguishedName {
    let mut name = DistinguishedName::new();
    name.push(DnType::CommonName, common_name);
    name
}

fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _port)| host).trim_matches(['[', ']'])
}
