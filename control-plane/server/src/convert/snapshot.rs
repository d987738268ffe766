//! Workspaces, artifacts and bundles, which travel both ways.

use baton_engine::{Artifact, Checkout, Conversation, Workspace};
use baton_proto::v1;
use baton_service::{Author, Bundle, Lease};

use super::{FromProto, ToProto};

/// Converts both ways between two types that have the same fields.
macro_rules! same_fields {
    ($name:ident { $($field:ident),* }) => {
        impl ToProto for $name {
            type Message = v1::$name;

            fn into_proto(self) -> v1::$name {
                v1::$name { $($field: self.$field),* }
            }
        }

        impl FromProto for v1::$name {
            type Domain = $name;

            fn into_domain(self) -> $name {
                $name { $($field: self.$field),* }
            }
        }
    };
}

same_fields!(Artifact { name, digest, size, folder });
same_fields!(Author { name, email });
same_fields!(Bundle { repository, commit, tree, digest, requires, shallow });
same_fields!(Checkout { path, repository, commit, tree });
same_fields!(Conversation { session, digest });
same_fields!(Lease { attempt, fence });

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
