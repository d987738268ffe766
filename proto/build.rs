//! Compiles the .proto files with protox, so that the build needs no protoc.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

const PACKAGE_DIR: &str = "baton/v1";
const SERDE: &str = r#"#[derive(serde::Serialize, serde::Deserialize)] #[serde(rename_all = "kebab-case")]"#;

/// What these hold must not reach a log, so their `Debug` shows no field.
const WITH_CREDENTIALS: &[&str] = &[
    "CreateInviteResponse",
    "CreateTokenResponse",
    "GitOrigin",
    "InviteUserResponse",
    "JoinRequest",
    "LoginRequest",
    "LoginResponse",
    "LoginWithPasswordRequest",
    "LoginWithPasswordResponse",
    "LoginWithProviderRequest",
    "LoginWithProviderResponse",
    "ModelAccess",
    "PutAccountRequest",
    "PutNotifierRequest",
    "PutNotifierResponse",
    "PutRepositoryRequest",
    "PutTrackerRequest",
    "SecretValues",
    "SetPasswordRequest",
    "SetSecretRequest",
    "Webhook",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PACKAGE_DIR}");
    let mut files = Vec::new();
    for entry in fs::read_dir(PACKAGE_DIR)? {
        files.push(entry?.path());
    }
    files.sort();

    let descriptors = protox::compile(files, ["."])?;
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out_dir.join("descriptors.bin"), descriptors.encode_to_vec())?;
    let mut bare = descriptors.clone();
    for file in &mut bare.file {
        file.source_code_info = None;
    }
    fs::write(out_dir.join("bare-descriptors.bin"), bare.encode_to_vec())?;
    fs::write(out_dir.join("debug.rs"), format!("debug_without_fields!({});", WITH_CREDENTIALS.join(", ")))?;

    tonic_prost_build::configure()
        .bytes(".baton.v1")
        .btree_map(".baton.v1")
        .skip_debug(WITH_CREDENTIALS.iter().copied())
        // These are in baton.toml, or in the settings of the agents that Baton itself runs.
        .type_attribute("McpServer", SERDE)
        .type_attribute("Provider", SERDE)
        .type_attribute("ToolKind", SERDE)
        .boxed(".baton.v1.AttendResponse.message.grant")
        .compile_fds(descriptors)?;
    Ok(())
}
