//! Keeps the results folder in step with the stages, and says which of its files are not.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use cutflow_api::settings::Mistake;
use cutflow_cache::{Damaged, Draft, Hash, Links, sweep_drafts};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::graph::{Id, PROVENANCE, Publication};
use crate::pipeline::Mistakes;
use crate::results::export::Export;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Unchanged,
    Written,
    /// It was edited or deleted, and is put back.
    Restored,
    /// Its stage is not up to date, and an older result lies there.
    OutOfDate,
    Absent,
    /// An earlier run published it, and this pipeline does not.
    Removed,
}

#[derive(Default)]
pub struct Published {
    pub files: Vec<(String, State)>,
    pub errors: Vec<anyhow::Error>,
}

/// It holds no time and no folder, so that equal runs publish equal bytes.
#[derive(Default, Serialize, Deserialize)]
struct Provenance {
    cutflow: String,
    pipeline: String,
    params: serde_json::Value,
    /// The blake3 hash of each file.
    inputs: BTreeMap<String, String>,
    results: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    out_of_date: Vec<String>,
}

/// What can be seen to be wrong with `publish` before any work.
pub fn mistakes<'e>(engine: &'e Engine<'_>) -> impl Iterator<Item = anyhow::Error> + 'e {
    let check = |Publication { file, wire }: &Publication| {
        let Some(value) = engine.wire(wire)? else { return Ok(()) };
        Export::of(engine.pipeline.program, Path::new(file), &value.shape)
            .map(drop)
            .map_err(|error| Mistakes(vec![Mistake::new(&wire.at, error).at_key()]).into())
    };
    engine.graph.publications.iter().map(check).filter_map(Result::err)
}

/// In a dry run, says what it would do.
pub fn publish(engine: &Engine<'_>, folder: &Path, dry_run: bool) -> Result<Published> {
    let publications = &engine.graph.publications;
    // Stages that this run left aside may well be cached.
    let aside: Vec<Id> = publications
        .iter()
        .flat_map(|publication| publication.wire.instances())
        .filter(|&id| !engine.is_done(id))
        .collect();
    if !aside.is_empty() {
        engine.survey(&engine.graph.waves(&aside));
    }
    let old = Provenance::read(folder)?;
    let inputs = engine.store.input_files();
    let mut new = Provenance {
        cutflow: env!("CARGO_PKG_VERSION").to_owned(),
        pipeline: engine.pipeline.relative(&engine.pipeline.path),
        params: engine.pipeline.params.clone(),
        inputs: inputs.iter().map(|file| (engine.pipeline.relative(&file.path), file.hash.to_string())).collect(),
        ..Provenance::default()
    };
    new.params.sort_all_objects();

    let publisher = Publisher { engine, folder, old: &old, dry_run };
    let results: Vec<Result<(State, Option<Hash>)>> =
        publications.par_iter().map(|publication| publisher.file(publication)).collect();
    let mut published = Published::default();
    for (Publication { file, .. }, result) in publications.iter().zip(results) {
        let (state, hash) = match result {
            Ok(outcome) => outcome,
            Err(error) if error.is::<Damaged>() => return Err(error),
            Err(error) => {
                published.errors.push(error);
                (publisher.stale(file), None)
            }
        };
        new.results.extend(
            hash.map(|hash| hash.to_string()).or(old.results.get(file).cloned()).map(|hash| (file.clone(), hash)),
        );
        new.out_of_date.extend((state == State::OutOfDate).then(|| file.clone()));
        published.files.push((file.clone(), state));
    }
    for (file, hash) in
        old.results.iter().filter(|(file, _)| old.pipeline == new.pipeline && !new.results.contains_key(*file))
    {
        if publisher.is_ours_alone(file, hash) {
            if !dry_run {
                fs_err::remove_file(folder.join(file))?;
            }
            published.files.push((file.clone(), State::Removed));
        }
    }
    let has_results = !publications.is_empty() || !old.results.is_empty();
    if has_results && !dry_run {
        sweep_drafts(folder);
        let written = Draft::replace(&folder.join(PROVENANCE), (serde_json::to_string_pretty(&new)? + "\n").as_bytes());
        published.errors.extend(written.err().filter(|_| published.errors.is_empty()).map(Into::into));
    }
    Ok(published)
}

pub fn published_earlier(folder: &Path) -> Vec<String> {
    Provenance::read(folder).unwrap_or_default().results.into_keys().collect()
}

impl Provenance {
    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(PROVENANCE);
        let found: Option<serde_json::Value> =
            std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        ensure!(
            found.as_ref().is_none_or(|found| found.get("cutflow").is_some()),
            "{} is another program's. Choose another folder with --out",
            path.display()
        );
        Ok(found.and_then(|found| serde_json::from_value(found).ok()).unwrap_or_default())
    }
}

struct Publisher<'a> {
    engine: &'a Engine<'a>,
    folder: &'a Path,
    old: &'a Provenance,
    dry_run: bool,
}

impl Publisher<'_> {
    fn stale(&self, file: &str) -> State {
        if self.folder.join(file).exists() { State::OutOfDate } else { State::Absent }
    }

    fn is_input(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        let checks = self
            .engine
            .graph
            .checks
            .iter()
            .flat_map(|check| check.spec.file())
            .map(|file| self.engine.pipeline.folder().join(file));
        let inputs = self.engine.store.input_files().into_iter().map(|file| file.path).chain(checks);
        inputs
            .filter(|input| input.is_symlink() || input.file_name() == path.file_name())
            .any(|input| input.canonicalize().is_ok_and(|input| input == path))
    }

    /// Whether a file in the folder is just as it was published, and nothing here reads it.
    fn is_ours_alone(&self, file: &str, hash: &str) -> bool {
        let (path, is_inside) =
            (self.folder.join(file), Path::new(file).components().all(|step| matches!(step, Component::Normal(_))));
        is_inside
            && self.engine.store.hash_file(&path).is_ok_and(|found| found.to_string() == hash)
            && !self.is_input(&path)
    }

    fn file(&self, Publication { file, wire }: &Publication) -> Result<(State, Option<Hash>)> {
        let (store, path) = (&self.engine.store, self.folder.join(file));
        let Some(digest) = self.engine.wire_digest(wire) else { return Ok((self.stale(file), None)) };
        let value = self.engine.wire(wire)?.context("its stage is not done")?;
        let export = Export::of(self.engine.pipeline.program, &path, &value.shape)?;
        let memo = store.key("export", &(digest, export.identity()));
        let (present, expected) = (store.hash_file(&path).ok(), store.recall::<Hash>(memo));
        let state = |hash: Option<Hash>| match hash {
            Some(_) if hash == present => State::Unchanged,
            Some(hash) if self.old.results.get(file) == Some(&hash.to_string()) => State::Restored,
            _ => State::Written,
        };
        if self.dry_run || state(expected) == State::Unchanged {
            return Ok((state(expected), expected));
        }
        if self.is_input(&path) {
            bail!("{} is read by this pipeline, so it cannot also be published", path.display());
        }
        let (draft, hash) = export.draft(store, &value, &path)?;
        if present != Some(hash) {
            draft.commit()?;
        }
        store.remember(memo, &Links::default(), &hash)?;
        Ok((state(Some(hash)), Some(hash)))
    }
}
