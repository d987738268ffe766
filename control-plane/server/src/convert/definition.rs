//! Definitions and their versions.

use baton_proto::v1;
use baton_service::{CatalogEntry, DefinitionFile, DefinitionKind, Mistake, Version};
use tonic::Status;

use super::{FromNumber, FromProto, ToProto, invalid, required};

same_variants!(DefinitionKind { Sop, Role, Skill, Project });

pub(crate) fn definition_name(message: Option<v1::DefinitionName>) -> Result<(DefinitionKind, String), Status> {
    let message = required(message, "definition")?;
    let kind = DefinitionKind::from_number(message.kind).ok_or_else(|| invalid("a definition needs a `kind`"))?;
    Ok((kind, message.name))
}

impl FromProto for v1::DefinitionFile {
    type Domain = DefinitionFile;

    fn into_domain(self) -> DefinitionFile {
        DefinitionFile { path: self.path, content: self.content }
    }
}

impl ToProto for Version {
    type Message = v1::DefinitionVersion;

    fn into_proto(self) -> v1::DefinitionVersion {
        let Self { kind, name, version, digest, applied_by, apply_time, forebears } = self;
        let (apply_time, evolved) = (Some(apply_time.into_proto()), !forebears.is_empty());
        let definition = Some(v1::DefinitionName { kind: kind.into_proto(), name });
        v1::DefinitionVersion { definition, version, digest, applied_by, apply_time, evolved }
    }
}

impl ToProto for CatalogEntry {
    type Message = v1::CatalogEntry;

    fn into_proto(self) -> v1::CatalogEntry {
        let Self { kind, name, description, applied, .. } = self;
        let definition = Some(v1::DefinitionName { kind: kind.into_proto(), name });
        v1::CatalogEntry { definition, description, applied: applied.map(Version::into_proto) }
    }
}

impl ToProto for Mistake {
    type Message = v1::Mistake;

    fn into_proto(self) -> v1::Mistake {
        let Self { is_warning, place, message, remedy } = self;
        let (line, column) = place.unwrap_or_default();
        v1::Mistake { warning: is_warning, line: line as u32, column: column as u32, message, remedy }
    }
}
