//! Lays out what a sandbox will see: the checkout, its inputs, and its writable folders.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use baton_proto::v1::{self, Ancestor, ProcessJob};
use baton_sandbox::{HOME, Mount};
use baton_workspace::{Checkout, files};

use super::history::{History, checkouts, commit_at};
use super::{Attempt, Result, blocking};

/// A writable folder: its name in the attempt's folder, and its path in the sandbox.
#[derive(Clone, Copy)]
pub(super) struct Place {
    name: &'static str,
    pub inside: &'static str,
}

pub(super) const WORKSPACE: Place = Place { name: "workspace", inside: "/workspace" };
pub(super) const HOME_FOLDER: Place = Place { name: "home", inside: HOME };
pub(super) const OUT: Place = Place { name: "out", inside: "/baton/out" };
/// For the files in which a node answers Baton.
pub(super) const ANSWERS: Place = Place { name: "answers", inside: "/baton/answers" };
const TMP: Place = Place { name: "tmp", inside: "/tmp" };

const INPUTS: &str = "/baton/inputs";
const OBJECTS: &str = "/baton/objects";
pub(super) const BIN: &str = "/baton/bin";

pub(super) struct Layout<'a> {
    pub mounts: Vec<Mount>,
    pub repositories: Vec<LaidRepository<'a>>,
}

pub(super) struct LaidRepository<'a> {
    pub input: &'a v1::Checkout,
    pub history: History<'a>,
    pub checkout: Checkout,
}

impl Attempt {
    pub(super) fn path_of(&self, place: Place) -> PathBuf {
        self.folder.join(place.name)
    }

    pub(super) async fn lay_out<'a>(&'a self, job: &'a ProcessJob) -> Result<Layout<'a>> {
        let mut mounts = Vec::new();
        for place in [WORKSPACE, HOME_FOLDER, OUT, ANSWERS, TMP] {
            fs::create_dir(self.path_of(place))?;
            self.host.user.give(&self.path_of(place))?;
            mounts.push(Mount::writable(self.path_of(place), place.inside));
        }
        // After /tmp, which may have toolchains in it.
        mounts.extend(self.host.view.mounts.iter().cloned());
        mounts.push(Mount::Link { target: "/var/tmp".into(), points_to: TMP.inside.into() });
        mounts.push(Mount::read_only(self.lay_inputs(&job.ancestors).await?, INPUTS));
        // The program's file is gone if it was replaced while the runner ran.
        let program = std::env::current_exe().ok().filter(|program| program.exists());
        mounts.extend(program.map(|program| Mount::read_only(program, Path::new(BIN).join("baton"))));

        let mut repositories = Vec::new();
        for (index, input) in checkouts(&job.input).iter().enumerate() {
            let objects = Path::new(OBJECTS).join(index.to_string());
            let laid = self.lay_repository(input, &job.ancestors, &objects).await?;
            mounts.push(Mount::read_only(laid.history.mirror.objects(), objects));
            repositories.push(laid);
        }
        Ok(Layout { mounts, repositories })
    }

    async fn lay_repository<'a>(
        &'a self,
        input: &'a v1::Checkout,
        ancestors: &[Ancestor],
        objects: &Path,
    ) -> Result<LaidRepository<'a>> {
        let mut ref_names = vec!["refs/baton/base".to_owned()];
        let mut wanted = vec![commit_at(checkouts(&self.plan.base), input)?];
        for ancestor in ancestors {
            ref_names.push(format!("refs/baton/nodes/{}", ancestor.node));
            wanted.push(commit_at(checkouts(&ancestor.workspace), input)?);
        }
        wanted.push(&input.commit);
        let history = self.history(&input.repository).await?;
        let commits = history.fetch(&wanted).await?;

        // A path that ends in `.` cannot be created.
        let below = |root: PathBuf| root.join(&input.path).components().collect::<PathBuf>();
        let (folder, private) = (below(self.path_of(WORKSPACE)), below(self.folder.join("git")));
        let checkout = Checkout::lay(history.mirror.clone(), &commits[ref_names.len()], &folder, &private).await?;
        self.give(folder).await?;
        checkout.refresh().await?;
        let refs: Vec<_> = ref_names.into_iter().zip(commits).collect();
        self.give(checkout.add_git_dir(objects, &refs)?).await?;
        Ok(LaidRepository { input, history, checkout })
    }

    async fn lay_inputs(&self, ancestors: &[Ancestor]) -> Result<PathBuf> {
        let inputs = self.folder.join("inputs");
        files::create_shared_folder(&inputs)?;
        for ancestor in ancestors {
            let folder = inputs.join(&ancestor.node);
            for artifact in &ancestor.artifacts {
                files::create_shared_folder(&folder)?;
                self.lay_artifact(artifact, folder.join(&artifact.name)).await?;
            }
        }
        Ok(inputs)
    }

    async fn lay_artifact(&self, artifact: &v1::Artifact, path: PathBuf) -> Result<()> {
        if artifact.folder {
            let archive = self.scratch_file()?;
            self.remote.download(&artifact.digest, &archive).await?;
            return blocking(move || Ok(files::unpack(&archive, &path)?)).await;
        }
        self.remote.download(&artifact.digest, &path).await?;
        // A blob has no mode, and the file may be a program that an earlier node built.
        Ok(fs::set_permissions(&path, Permissions::from_mode(0o755))?)
    }

    pub(super) async fn give(&self, folder: PathBuf) -> Result<()> {
        let user = self.host.user;
        blocking(move || Ok(user.give(&folder)?)).await
    }
}
