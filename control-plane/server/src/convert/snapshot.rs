//! Workspaces, artifacts and bundles, which travel both ways.

use baton_engine::{Artifact, Checkout, Conversation, Workspace};
use baton_proto::v1;
use baton_service::{Author, Bundle, Footprint, Lfs, PromptPart, RefusedHost, SourceExtras, Tag};

use super::{FromProto, ToProto};

same_fields!(Artifact { name, digest, size, folder });
same_fields!(Author { name, email });
same_fields!(Bundle { commit, tree, digest, requires, shallow } and repository as repository_id);
same_fields!(Checkout { path, commit, tree, new_base } and repository as repository_id);
same_fields!(Conversation { session, digest, runtime, last_words });
same_fields!(PromptPart { title, tokens, cut_tokens, sources });
same_fields!(RefusedHost { host, remedy });

impl ToProto for Workspace {
    type Message = v1::Workspace;

    fn into_proto(self) -> v1::Workspace {
        v1::Workspace { checkouts: self.0.into_proto() }
    }
}

impl FromProto for v1::Workspace {
    type Domain = Workspace;

    fn into_domain(self) -> Workspace {
        Workspace(self.checkouts.into_domain())
    }
}

impl ToProto for Footprint {
    type Message = v1::Footprint;

    fn into_proto(self) -> v1::Footprint {
        let Self { peak_memory_bytes, cpu_time, refused_hosts, warnings, prompt, probe } = self;
        let (cpu_time, refused_hosts) = (Some(cpu_time.into_proto()), refused_hosts.into_proto());
        v1::Footprint {
            peak_memory_bytes,
            cpu_time,
            refused_hosts,
            warnings,
            prompt: prompt.into_proto(),
            probe: probe.into_proto(),
        }
    }
}

impl FromProto for v1::Footprint {
    type Domain = Footprint;

    fn into_domain(self) -> Footprint {
        let Self { peak_memory_bytes, cpu_time, refused_hosts, warnings, prompt, probe } = self;
        let cpu_time = cpu_time.and_then(|time| time.try_into().ok()).unwrap_or_default();
        let (refused_hosts, prompt) = (refused_hosts.into_domain(), prompt.into_domain());
        Footprint { peak_memory_bytes, cpu_time, refused_hosts, warnings, prompt, probe: probe.into_domain() }
    }
}

impl ToProto for Lfs {
    type Message = i32;

    fn into_proto(self) -> i32 {
        i32::from(match self {
            Self::Unused => v1::Lfs::Unspecified,
            Self::Fetch => v1::Lfs::Fetch,
            Self::Skip => v1::Lfs::Skip,
        })
    }
}

impl ToProto for SourceExtras {
    type Message = v1::SourceExtras;

    fn into_proto(self) -> v1::SourceExtras {
        let tag = |Tag { name, commit, annotation }| v1::Tag { name, commit, annotation: annotation.into() };
        let tags = self.tags.into_iter().map(tag).collect();
        v1::SourceExtras {
            submodules: self.submodules.into_proto(),
            lfs: self.lfs.into_proto(),
            tags,
            fork_point: self.fork_point,
        }
    }
}

impl FromProto for v1::SourceExtras {
    type Domain = SourceExtras;

    fn into_domain(self) -> SourceExtras {
        let lfs = match self.lfs() {
            v1::Lfs::Unspecified => Lfs::Unused,
            v1::Lfs::Fetch => Lfs::Fetch,
            v1::Lfs::Skip => Lfs::Skip,
        };
        let tag = |v1::Tag { name, commit, annotation }| Tag { name, commit, annotation: annotation.into() };
        SourceExtras {
            submodules: self.submodules.into_domain(),
            lfs,
            tags: self.tags.into_iter().map(tag).collect(),
            fork_point: self.fork_point,
        }
    }
}
