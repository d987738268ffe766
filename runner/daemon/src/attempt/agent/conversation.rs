//! An agent's conversation as one archive, which any runner can go on from.
//!
//! It holds `summary.md`, the runtime's files below `home/`, and in a checkpoint those of /baton/out below `out/`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use baton_agents::Summary;
use baton_proto::v1::{Agent, Conversation};
use baton_secrets::Secrets;
use baton_workspace::{files, live};
use globset::GlobBuilder;
use walkdir::WalkDir;

use super::desk::Desk;
use crate::attempt::process::Process;
use crate::attempt::{Error, Result, blocking};
use crate::cell::{HOME_FOLDER, OUT};

const SUMMARY: &str = "summary.md";
const HOME_PART: &str = "home";
const OUT_PART: &str = "out";
/// For each part.
const MAX_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 10_000;
/// A longer line is masked in pieces.
const MAX_LINE_BYTES: u64 = 32 << 20;

/// What an attempt has of those before it.
#[derive(Default)]
pub(super) struct Earlier {
    /// Set if this runtime may be able to resume it.
    pub session: Option<String>,
    pub summary: Summary,
    /// Below HOME.
    pub files: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::attempt) enum Occasion {
    End,
    Checkpoint,
}

/// Copies files from a sandbox that may still run.
struct Packer<'a> {
    secrets: &'a Secrets,
    folder: &'a Path,
}

/// What came of one part. It has all of its files, or none.
enum Packed {
    Files(usize),
    Refused(String),
}

impl Process<'_> {
    pub(super) async fn restore_conversation(&self, agent: &Agent) -> Result<Earlier> {
        let Some(conversation) = &agent.conversation else { return Ok(Earlier::default()) };
        let (archive, spare) = (self.attempt.scratch_file()?, self.attempt.scratch_folder()?);
        self.attempt.remote.download(&conversation.digest, &archive).await?;
        let spare = blocking(move || Ok(files::unpack(&archive, spare.path()).map(|()| spare)?)).await?;

        let summary = files::read(spare.path(), Path::new(SUMMARY), MAX_BYTES).unwrap_or_default();
        let mut earlier = Earlier { summary: Summary(String::from_utf8_lossy(&summary).into()), ..Earlier::default() };
        self.move_in(&spare.path().join(OUT_PART), &self.cell.path_of(OUT))?;
        if conversation.runtime == agent.runtime && !conversation.session.is_empty() {
            earlier.files = self.move_in(&spare.path().join(HOME_PART), &self.cell.path_of(HOME_FOLDER))?;
            earlier.session = Some(conversation.session.clone());
        }
        Ok(earlier)
    }

    fn move_in(&self, part: &Path, root: &Path) -> Result<Vec<PathBuf>> {
        let paths: Vec<_> = files_below(part, Path::new("")).collect();
        for path in &paths {
            self.place_in(root, path, |target| fs::rename(part.join(path), target))?;
        }
        Ok(paths)
    }

    /// Where the runtime's files cannot be kept the work still counts, and the next attempt has the summary.
    pub(in crate::attempt) async fn store_conversation(&self, desk: &Desk, occasion: Occasion) -> Result<Conversation> {
        let (session, summary, last_words) = {
            let story = desk.story.borrow();
            (story.progress.session.clone(), story.summary.clone(), story.last_words.replace('\0', ""))
        };
        let (archive, spare) = (self.attempt.scratch_file()?, self.attempt.scratch_folder()?);
        let (home, out) = (self.cell.path_of(HOME_FOLDER), self.cell.path_of(OUT));
        let (secrets, globs) = (self.secrets.clone(), desk.traits.conversation_files.clone());
        let pack = move || {
            let packer = Packer { secrets: &secrets, folder: spare.path() };
            fs::write(spare.path().join(SUMMARY), summary.0)?;
            let of_home = packer.add(HOME_PART, &home, &globs)?;
            let of_out = match occasion {
                Occasion::Checkpoint => packer.add(OUT_PART, &out, &["**".to_owned()])?,
                Occasion::End => Packed::Files(0),
            };
            files::pack(spare.path(), &archive)?;
            Ok((archive, of_home, of_out))
        };
        let (archive, of_home, of_out) = blocking(pack).await?;
        for (what, kept) in [("its conversation", &of_home), ("/baton/out", &of_out)] {
            if let Packed::Refused(problem) = kept {
                desk.warn(format!("{what} was not kept for its next attempt: {problem}"));
            }
        }
        Ok(Conversation {
            session: session.filter(|_| matches!(of_home, Packed::Files(1..))).unwrap_or_default(),
            digest: self.attempt.remote.upload(&archive).await?.digest,
            runtime: desk.traits.name.clone(),
            last_words: if self.agent().is_some_and(|(agent, _)| agent.converses) { last_words } else { String::new() },
        })
    }
}

impl Packer<'_> {
    fn add(&self, part: &str, root: &Path, globs: &[String]) -> Result<Packed> {
        let (paths, mut room) = (matching(root, globs)?, MAX_BYTES);
        let refuse = |problem: String| {
            files::remove_tree(&self.folder.join(part))?;
            Ok(Packed::Refused(problem))
        };
        if paths.len() > MAX_FILES {
            return refuse(format!("it has more than {MAX_FILES} files"));
        }
        for path in &paths {
            // The sandbox may have removed it since.
            let Ok(source) = live::open(root, path) else { continue };
            let Some(left) = room.checked_sub(source.limit()) else {
                return refuse(format!("it is larger than {} MiB", MAX_BYTES >> 20));
            };
            room = left;
            let target = files::make_way(self.folder, &Path::new(part).join(path)).map_err(io::Error::other)?;
            self.copy(source, &target)?;
            if let Some(secret) = self.secrets.names_in_file(File::open(&target)?)?.first() {
                return refuse(format!("`{}` holds the secret {secret}", path.display()));
            }
        }
        Ok(Packed::Files(paths.len()))
    }

    /// Text is masked. Other files, such as a database, would not survive that.
    fn copy(&self, source: io::Take<File>, target: &Path) -> io::Result<()> {
        let permissions = source.get_ref().metadata()?.permissions();
        let (mut source, mut writer) = (BufReader::new(source), BufWriter::new(File::create(target)?));
        if self.secrets.is_empty() || source.fill_buf()?.contains(&0) {
            io::copy(&mut source, &mut writer)?;
        }
        let mut line = Vec::new();
        while source.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
            let text = line.trim_ascii_end();
            writer.write_all(&self.secrets.mask_line(text))?;
            writer.write_all(&line[text.len()..])?;
            line.clear();
        }
        writer.flush()?;
        fs::set_permissions(target, files::plain_permissions(&permissions))
    }
}

/// Stops a little past [`MAX_FILES`].
fn matching(root: &Path, globs: &[String]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for pattern in globs {
        let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
        let glob = glob.map_err(|error| Error::Failed(error.to_string()))?.compile_matcher();
        // HOME may hold large caches, so the search begins as deep as it can.
        let start: PathBuf = pattern.split('/').take_while(|name| !name.contains(['*', '?', '[', '{'])).collect();
        paths.extend(files_below(root, &start).filter(|path| glob.is_match(path)).take(MAX_FILES + 1));
    }
    Ok(paths)
}

/// The regular files at or below `start`, by their paths from `root`.
fn files_below(root: &Path, start: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = files::beneath(root, start).map(|start| WalkDir::new(start).follow_root_links(false));
    let entries = walk.into_iter().flatten().filter_map(walkdir::Result::ok);
    let regular = entries.filter(|entry| entry.file_type().is_file());
    regular.filter_map(move |entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_do_not_match_hide_none_that_does() {
        let home = tempfile::tempdir().unwrap();
        for number in 0..MAX_FILES {
            File::create(home.path().join(format!("{number}.jsonl"))).unwrap();
            File::create(home.path().join(format!("{number}.cache"))).unwrap();
        }
        assert_eq!(matching(home.path(), &["**/*.jsonl".to_owned()]).unwrap().len(), MAX_FILES);
    }
}
