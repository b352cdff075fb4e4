//! Input files whose tables stand side by side.
//!
//! A file with friends is one [`InputFile`] whose members are the file and each friend's, which are identified as if
//! each were read alone. So a new file of scores changes the key of the column `score`, and the others' bytes are not
//! read again.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use cutflow_api::FriendFiles;
use cutflow_api::settings::Mistake;
use cutflow_cache::Hash;
use cutflow_table::read::{ColumnarFile, View, names_in_friend};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::input_file::{InputFile, Reader, hash_of_absent};
use super::role::Role;
use super::store::Store;
use super::value::digest;

/// One of the files of a table with friends.
#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    /// A friend's name. The table's own file has none.
    pub name: Option<String>,
    pub file: InputFile,
    pub view: View,
}

impl Member {
    /// What a column of the whole may be called here. Telling which member has it would take opening them all.
    pub(super) fn names<'a>(&self, column: &'a str) -> Vec<&'a str> {
        self.name.as_ref().map_or_else(|| vec![column], |friend| names_in_friend(friend, column))
    }

    pub(super) fn note_use(&self, columns: &[String]) {
        self.file.note_use(columns.iter().flat_map(|column| self.names(column)).map(str::to_owned).collect());
    }
}

impl Store {
    /// Identifies a stage's files, each with its friends. The inner error is the pipeline's.
    pub fn files_with_friends(
        &self,
        paths: &[PathBuf],
        reader: Option<&Reader<'_>>,
        friends: &[FriendFiles],
    ) -> Result<Result<Vec<InputFile>, Mistake>> {
        let reader = match reader {
            Some(reader) if !friends.is_empty() => reader,
            _ => return self.files_of(paths, reader).map(Ok),
        };
        let members = |name: Option<&String>, paths, view: &View| {
            let alone = Reader { stage: None, view: view.clone(), settings: digest(view) };
            let member = |file| Member { name: name.cloned(), file, view: view.clone() };
            anyhow::Ok(Vec::from_iter(self.files_of(paths, Some(&alone))?.into_iter().map(member)))
        };
        let mut tables = Vec::from_iter(members(None, paths, &reader.view)?.into_iter().map(|own| vec![own]));
        for (index, friend) in friends.iter().enumerate() {
            let found = members(Some(&friend.name), friend.paths.as_deref().unwrap_or(paths), &friend.view)?;
            if found.len() != tables.len() {
                let counts = format!("the friend has {} file(s) and the table {}", found.len(), tables.len());
                return Ok(Err(Mistake::new(format!("friends.{index}"), format!("{counts}. They go in pairs"))));
            }
            for (table, member) in tables.iter_mut().zip(found) {
                table.push(member);
            }
        }
        tables.into_par_iter().map(|members| self.join(members, reader)).collect::<Result<_>>().map(Ok)
    }

    fn join(&self, members: Vec<Member>, reader: &Reader<'_>) -> Result<InputFile> {
        let hash = digest(&Vec::from_iter(members.iter().map(|member| (&member.name, &member.view, member.file.hash))));
        let decodes = || {
            let open = self.open_with_friends(&members)?;
            Ok(reader.stage.map_or_else(Vec::new, |stage| stage.decodes(open.schema())))
        };
        // If they cannot be opened, the stage itself says why.
        let decoded = self.memoised(self.key(Role::FileFact, &(hash, reader.settings)), decodes).unwrap_or_default();
        let key = digest(&(hash, self.stored_hashes_in(&members, &decoded)?));
        let file = InputFile::with_members(members, hash, key);
        file.note_use(decoded);
        self.files.joined.lock().insert(key, file.clone());
        Ok(file)
    }

    /// The hashes of the stored bytes of these columns, in whichever members have them.
    pub(super) fn stored_hashes_in(&self, members: &[Member], columns: &[String]) -> Result<Vec<Hash>> {
        let mut hashes = Vec::new();
        for member in members {
            for name in columns.iter().flat_map(|column| member.names(column)) {
                hashes.extend(self.stored_hashes(&member.file, &member.view, name)?);
            }
        }
        hashes.retain(|hash| *hash != hash_of_absent());
        Ok(hashes)
    }

    pub(super) fn open_with_friends(&self, members: &[Member]) -> Result<ColumnarFile> {
        let open = |member: &Member| self.open(&member.file, &member.view);
        let mut friends: Vec<(&str, Arc<ColumnarFile>)> = Vec::new();
        for member in &members[1..] {
            friends.push((member.name.as_deref().ok_or_else(|| anyhow!("a friend has no name"))?, open(member)?));
        }
        open(&members[0])?.with_friends(friends)
    }

    /// The keys of the files behind a key in a manifest: itself, or those of its members.
    pub fn keys_of_files(&self, key: Hash) -> Vec<Hash> {
        match self.files.joined.lock().get(&key) {
            Some(joined) => joined.members.iter().map(|member| member.file.key).collect(),
            None => vec![key],
        }
    }
}
