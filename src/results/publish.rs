//! Keeps the results folder in step with the stages, and says which of its files are not.
//!
//! A run takes the folder's lock, drafts every file that must change, notes what it is about to replace, writes
//! provenance.json, and only then renames the drafts. So whenever it is killed, the next run knows each file for cutflow's own.

use std::cell::LazyCell;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use cutflow_cache::{Damaged, Hash, Links, Stamp, sweep_drafts};
use rayon::prelude::*;

use super::early::EarlyDrafts;
use super::export::Export;
use super::gate::{Draft, FolderLock, Gate};
use super::provenance::{FoundProvenance, Hashes, Provenance, RecordedRun};
use crate::engine::Engine;
use crate::engine::data::role::Role;
use crate::engine::data::value::digest;
use crate::graph::{Id, PROVENANCE, Publication, Wire};

/// The hashes of the old files that a run is replacing. It is there only meanwhile, or if that run was killed.
const JOURNAL: &str = ".cutflow-replacing";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileState {
    Unchanged,
    Written,
    /// It was edited or deleted, and is put back.
    Restored,
    /// The name under which an edited file is kept.
    SetAside,
    /// Its stage is not up to date, and an older result lies there.
    OutOfDate,
    Absent,
    /// A file that cutflow did not write has its name.
    Blocked,
    /// This pipeline published it with these parameters, and no longer does.
    Removed,
    /// A run of other parameters, or of another pipeline, published it.
    Earlier,
}

#[derive(Default)]
pub struct Published {
    pub files: Vec<(String, FileState)>,
    pub errors: Vec<anyhow::Error>,
    /// About the files that this run wrote.
    pub warnings: Vec<String>,
    /// The input files whose columns have other bytes than at the last run, under the same description.
    pub changed_in_place: Vec<String>,
}

/// Where a pipeline's results go unless another folder is chosen.
pub fn default_folder(pipeline: &Path) -> PathBuf {
    pipeline.with_file_name("results").join(pipeline.file_stem().unwrap_or_default())
}

/// What can be seen to be wrong with `publish` before any work.
pub fn mistakes<'e>(engine: &'e Engine<'_>) -> impl Iterator<Item = anyhow::Error> + 'e {
    let check = |Publication { file, objects }: &Publication| Export::check(engine, Path::new(file), objects);
    engine.graph.publications.iter().map(check).filter_map(Result::err)
}

pub fn published_earlier(folder: &Path) -> Vec<String> {
    match Provenance::read(folder) {
        FoundProvenance::Provenance(provenance) => provenance.run.results.into_keys().collect(),
        _ => Vec::new(),
    }
}

/// In a dry run, says what it would do.
pub fn publish(engine: &Engine<'_>, path: &Path, early: &EarlyDrafts, dry_run: bool) -> Result<Published> {
    let publications = &engine.graph.publications;
    if publications.is_empty() && published_earlier(path).is_empty() {
        return Ok(Published::default());
    }
    // Stages that this run left aside may well be cached.
    let needed = publications.iter().flat_map(Publication::wires).flat_map(Wire::instances);
    let aside: Vec<Id> = needed.filter(|&id| !engine.is_done(id)).collect();
    if !aside.is_empty() {
        engine.survey(&engine.graph.waves(&aside));
    }

    // A folder that cannot be locked cannot be written either, which matters only if something in it must change.
    let lock = if dry_run { None } else { FolderLock::take(path).ok() };
    let mut folder = Folder::open(engine, path)?;
    folder.old.run.forget_secrets(&RecordedRun::of(engine));
    let gate = LazyCell::new(|| Gate::of(engine));
    let mut entries: Vec<ResultFile<'_>> =
        publications.par_iter().map(|publication| folder.look_at(publication)).collect();
    // Only now is it known which columns of the input files the results depend on.
    let mut new = Provenance::of(engine);
    let has_work = entries.iter().any(ResultFile::must_be_written);
    if !dry_run && has_work {
        let gate = &*gate;
        entries.par_iter_mut().for_each(|entry| folder.draft(gate, early, entry));
    }
    for entry in &mut entries {
        if let Some(damage) = entry.error.take_if(|error| error.is::<Damaged>()) {
            return Err(damage);
        }
        folder.judge(entry);
    }

    let mut published = Published { changed_in_place: new.changed_in_place(&folder.old), ..Published::default() };
    let removed = folder.sort_out_leftovers(&mut new, &gate);
    if !dry_run {
        lock.as_ref().map(FolderLock::confirm).transpose()?;
        for file in &removed {
            gate.remove(&path.join(file))?;
        }
        folder.note_results(&entries, &mut new);
        if has_work || new != folder.old || folder.journal.is_some() {
            let committed = folder.commit(&gate, lock.as_ref(), &mut entries, &mut new);
            // A cache that cannot be written costs only time.
            let _ = folder.remember(&entries, &new.run);
            if entries.iter().all(|entry| entry.error.is_none()) {
                published.errors.extend(committed.err());
            }
        }
    }
    for entry in entries {
        published.files.push((entry.file.to_owned(), entry.state));
        published.files.extend(entry.set_aside_as.map(|name| (name, FileState::SetAside)));
        published.errors.extend(entry.error);
        published.warnings.extend(entry.warnings.iter().map(|warning| format!("{}: {warning}", entry.file)));
    }
    published.files.extend(removed.into_iter().map(|file| (file, FileState::Removed)));
    let earlier = new.earlier.into_iter().flat_map(|run| run.results.into_keys());
    published.files.extend(earlier.map(|file| (file, FileState::Earlier)));
    Ok(published)
}

/// One publication on its way into the folder.
struct ResultFile<'a> {
    file: &'a str,
    path: PathBuf,
    occupant: Occupant,
    /// Absent if its stage is not up to date.
    content: Option<Content>,
    draft: Option<Draft>,
    state: FileState,
    is_edited: bool,
    set_aside_as: Option<String>,
    warnings: Vec<String>,
    error: Option<anyhow::Error>,
}

/// What a publication's file must hold.
struct Content {
    export: Export,
    /// The key of the record that remembers `hash`.
    memo: Hash,
    /// Known once it has been written, in this run or an earlier one.
    hash: Option<Hash>,
}

/// What lies at a path now.
struct Occupant {
    exists: bool,
    stamp: Option<Stamp>,
    /// Absent for a broken link, a folder, or a file that cannot be read.
    hash: Option<Hash>,
}

impl ResultFile<'_> {
    fn wanted(&self) -> Option<Hash> {
        self.content.as_ref()?.hash
    }

    fn must_be_written(&self) -> bool {
        self.content.is_some() && (self.wanted().is_none() || self.wanted() != self.occupant.hash)
    }

    fn fail(&mut self, error: Option<anyhow::Error>) {
        self.content = None;
        self.draft = None;
        self.error = error;
    }
}

struct Folder<'a> {
    engine: &'a Engine<'a>,
    path: &'a Path,
    old: Provenance,
    journal: Option<Hashes>,
    has_edited_provenance: bool,
}

impl<'a> Folder<'a> {
    fn open(engine: &'a Engine<'a>, path: &'a Path) -> Result<Self> {
        let journal =
            std::fs::read(path.join(JOURNAL)).ok().map(|bytes| serde_json::from_slice(&bytes).unwrap_or_default());
        let mut folder = Self { engine, path, old: Provenance::default(), journal, has_edited_provenance: false };
        let found = Provenance::read(path);
        if let FoundProvenance::Provenance(old) = found {
            folder.old = *old;
            return Ok(folder);
        }
        // Without the provenance, the cache may still tell which files are ours.
        let remembered = folder.remembered();
        ensure!(
            remembered.is_some() || !matches!(found, FoundProvenance::Foreign),
            "{} is another program's. Choose another folder with --out",
            path.join(PROVENANCE).display()
        );
        folder.old.run = remembered.unwrap_or_default();
        folder.has_edited_provenance = !matches!(found, FoundProvenance::Nothing);
        Ok(folder)
    }

    /// The key of the cache's own note of what this very pipeline file last published here.
    fn note_key(&self) -> Hash {
        let places = [&self.engine.pipeline.path, self.path].map(|path| path.canonicalize().unwrap_or_default());
        digest(&places.map(PathBuf::into_os_string))
    }

    fn remembered(&self) -> Option<RecordedRun> {
        serde_json::from_slice(self.engine.store.cache.root(self.note_key())?.body()).ok()
    }

    /// The note is a root, so `gc` keeps the files' remembered hashes, and the next run need not draft them again.
    fn remember(&self, entries: &[ResultFile<'_>], run: &RecordedRun) -> Result<()> {
        let records = entries.iter().filter_map(|entry| Some(entry.content.as_ref()?.memo)).collect();
        let links = Links { records, ..Links::default() };
        Ok(self.engine.store.cache.put_root(self.note_key(), &links, &serde_json::to_vec(run)?)?)
    }

    fn occupant(&self, path: &Path) -> Occupant {
        let stamp = Stamp::of(path).ok();
        let hash = if path.is_file() { self.engine.store.hash_file(path).ok() } else { None };
        Occupant { exists: stamp.is_some() || path.is_symlink(), stamp, hash }
    }

    /// Whether a file is just as cutflow wrote it.
    fn is_ours(&self, file: &str, occupant: &Occupant) -> bool {
        let Some(hash) = occupant.hash.map(|hash| hash.to_string()) else { return false };
        self.old.hash_of(file) == Some(&hash) || self.journal.as_ref().is_some_and(|old| old.get(file) == Some(&hash))
    }

    fn content(&self, publication: &Publication) -> Result<Option<Content>> {
        let engine = self.engine;
        let digests: Option<Vec<Hash>> = publication.wires().map(|wire| engine.wire_digest(wire)).collect();
        let Some(digests) = digests else { return Ok(None) };
        let export = Export::of(engine, Path::new(&publication.file), &publication.objects)?;
        let memo = engine.store.key(Role::Export, &(digests, export.identity()));
        Ok(Some(Content { export, memo, hash: engine.store.recall(memo) }))
    }

    fn look_at(&self, publication: &'a Publication) -> ResultFile<'a> {
        let path = self.path.join(&publication.file);
        let mut entry = ResultFile {
            file: &publication.file,
            occupant: self.occupant(&path),
            path,
            content: None,
            draft: None,
            state: FileState::Absent,
            is_edited: false,
            set_aside_as: None,
            warnings: Vec::new(),
            error: None,
        };
        match self.content(publication) {
            Ok(content) => entry.content = content,
            Err(error) => entry.error = Some(error),
        }
        entry
    }

    fn draft(&self, gate: &Gate, early: &EarlyDrafts, entry: &mut ResultFile<'_>) {
        if !entry.must_be_written() {
            return;
        }
        let Some(content) = &mut entry.content else { return };
        let store = &self.engine.store;
        let drafted = match gate.admit(&entry.path) {
            Ok(())
                if let Some(rows) = content.export.rows_of_plain_table()
                    && let Some(draft) = early.take(entry.file, rows) =>
            {
                Ok(draft)
            }
            Ok(()) => gate.draft(&entry.path, |out| content.export.write(store, out, &mut entry.warnings)),
            // A result that the pipeline also reads is no fault for as long as it need not change.
            Err(refusal) => match self.hash_without_writing(content) {
                Ok(hash) if Some(hash) == entry.occupant.hash => {
                    content.hash = Some(hash);
                    return;
                }
                Err(error) if error.is::<Damaged>() => Err(error),
                _ => Err(refusal),
            },
        };
        match drafted {
            Ok(draft) => {
                // Without the record, the file is only drafted again.
                let _ = store.remember(content.memo, &Links::default(), &draft.hash);
                content.hash = Some(draft.hash);
                entry.draft = Some(draft);
            }
            Err(error) => entry.fail(Some(error)),
        }
    }

    fn hash_without_writing(&self, content: &Content) -> Result<Hash> {
        let mut hasher = blake3::Hasher::new();
        content.export.write(&self.engine.store, &mut hasher, &mut Vec::new())?;
        let hash = Hash::from(hasher.finalize());
        let _ = self.engine.store.remember(content.memo, &Links::default(), &hash);
        Ok(hash)
    }

    /// Decides what becomes of an entry, by whose file lies at its path.
    fn judge(&self, entry: &mut ResultFile<'_>) {
        // Drafting may take long enough for someone to save the file.
        if entry.draft.is_some() && Stamp::of(&entry.path).ok() != entry.occupant.stamp {
            entry.occupant = self.occupant(&entry.path);
        }
        let recorded = self.old.hash_of(entry.file);
        let is_as_recorded = recorded.is_some() && recorded == entry.wanted().map(|hash| hash.to_string()).as_ref();
        if entry.content.is_none() {
            entry.state =
                if entry.occupant.exists && recorded.is_some() { FileState::OutOfDate } else { FileState::Absent };
        } else if !entry.must_be_written() {
            entry.state = FileState::Unchanged;
            entry.draft = None;
        } else if !entry.occupant.exists {
            entry.state = if is_as_recorded { FileState::Restored } else { FileState::Written };
        } else if self.is_ours(entry.file, &entry.occupant) {
            entry.state = FileState::Written;
        } else if recorded.is_some() {
            entry.state = FileState::Restored;
            entry.is_edited = true;
        } else {
            entry.state = FileState::Blocked;
            let path = entry.path.display();
            let advice = "Move it away, or choose another name or another folder with --out";
            entry.fail(Some(anyhow!("{path} is not a file that cutflow published, so it is not replaced. {advice}")));
        }
    }

    /// Of the old results that are not published now, gives those to remove, and notes the others as earlier ones.
    fn sort_out_leftovers(&self, new: &mut Provenance, gate: &LazyCell<Gate, impl FnOnce() -> Gate>) -> Vec<String> {
        let publications = &self.engine.graph.publications;
        let current: foldhash::HashSet<&String> = publications.iter().map(|publication| &publication.file).collect();
        // Pipelines in two folders may have one name, and share a folder that is neither's own.
        let is_own_folder = self.path == default_folder(&self.engine.pipeline.path);
        let remembered = LazyCell::new(|| self.remembered().unwrap_or_default().results);
        let mut removed = Vec::new();
        for run in self.old.runs() {
            let mut kept = Hashes::new();
            for (file, hash) in run.results.iter().filter(|(file, _)| !current.contains(file)) {
                let path = self.path.join(file);
                let is_inside = Path::new(file).components().all(|step| matches!(step, Component::Normal(_)));
                if !is_inside || !path.exists() {
                    continue;
                }
                let is_dropped = run.is_same_variant(&new.run) && (is_own_folder || remembered.contains_key(file));
                if is_dropped && !self.is_ours(file, &self.occupant(&path)) {
                    // It was edited, and is now the user's.
                    continue;
                }
                if is_dropped && !path.is_symlink() && gate.admit(&path).is_ok() {
                    removed.push(file.clone());
                } else {
                    kept.insert(file.clone(), hash.clone());
                }
            }
            if !kept.is_empty() {
                new.earlier.push(RecordedRun { results: kept, ..run.clone() });
            }
        }
        removed
    }

    /// The hash of the file at an entry's path, if it is just as cutflow wrote it.
    fn own_hash(&self, entry: &ResultFile<'_>) -> Option<String> {
        if self.is_ours(entry.file, &entry.occupant) { entry.occupant.hash.map(|hash| hash.to_string()) } else { None }
    }

    /// Notes each file as it will be once the drafts are committed.
    fn note_results(&self, entries: &[ResultFile<'_>], new: &mut Provenance) {
        new.run.results.clear();
        new.out_of_date.clear();
        for entry in entries {
            let file = entry.file.to_owned();
            if let Some(hash) = entry.wanted() {
                new.run.results.insert(file, hash.to_string());
            } else if let (FileState::OutOfDate, Some(recorded)) = (entry.state, self.old.hash_of(&file)) {
                new.run.results.insert(file.clone(), self.own_hash(entry).unwrap_or_else(|| recorded.clone()));
                new.out_of_date.push(file);
            }
        }
    }

    /// A file that cannot be replaced has its own error. This one is the provenance's.
    fn commit(
        &self,
        gate: &Gate,
        lock: Option<&FolderLock>,
        entries: &mut [ResultFile<'_>],
        new: &mut Provenance,
    ) -> Result<()> {
        let path = self.path.join(PROVENANCE);
        let journal = self.path.join(JOURNAL);
        let announce = || {
            let mut replaced = Hashes::new();
            for entry in entries.iter().filter(|entry| entry.draft.is_some()) {
                replaced.extend(self.own_hash(entry).map(|hash| (entry.file.to_owned(), hash)));
            }
            if !replaced.is_empty() {
                gate.replace(&journal, &serde_json::to_vec(&replaced)?)?;
            }
            if self.has_edited_provenance {
                gate.set_aside(&path)?;
            }
            gate.replace(&path, new.text()?.as_bytes())
        };
        let had_journal = journal.exists();
        let announced = announce();
        if announced.is_err() && !had_journal && journal.exists() {
            // Nothing will be replaced.
            gate.remove(&journal)?;
        }
        let mut folders = foldhash::HashSet::from_iter([self.path.to_owned()]);
        for entry in entries.iter_mut() {
            let Some(draft) = entry.draft.take() else { continue };
            folders.insert(entry.path.with_file_name(""));
            lock.map(FolderLock::confirm).transpose()?;
            let replaced = match announced {
                Ok(_) => replace(gate, entry, draft).map_err(Some),
                Err(_) => Err(None),
            };
            if let Err(error) = replaced {
                entry.fail(error);
                self.judge(entry);
            }
        }
        announced?;
        self.note_results(entries, new);
        gate.replace(&path, new.text()?.as_bytes())?;
        if journal.exists() {
            gate.remove(&journal)?;
        }
        for folder in &folders {
            sweep_drafts(folder);
        }
        Ok(())
    }
}

fn replace(gate: &Gate, entry: &mut ResultFile<'_>, draft: Draft) -> Result<()> {
    if entry.is_edited {
        let aside = gate.set_aside(&entry.path)?;
        let name = Path::new(entry.file).with_file_name(aside.file_name().unwrap_or_default());
        entry.set_aside_as = Some(name.display().to_string());
    }
    draft.commit()
}
