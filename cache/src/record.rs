//! A record's bytes: a checksum under its key, two counts, its links, and its body.

use crate::Hash;

const HASH_BYTES: usize = 32;
const LINKS_START: usize = HASH_BYTES + 8;

#[derive(Clone, Debug, Default)]
pub struct Links {
    /// What the record is useless without.
    pub objects: Vec<Hash>,
    /// What is worth keeping as long as it is.
    pub records: Vec<Hash>,
}

pub struct Record {
    bytes: Vec<u8>,
    objects: usize,
    records: usize,
}

impl Record {
    pub(crate) fn encode(key: Hash, links: &Links, body: &[u8]) -> Vec<u8> {
        let mut bytes = vec![0; HASH_BYTES];
        bytes.extend([&links.objects, &links.records].iter().flat_map(|list| (list.len() as u32).to_le_bytes()));
        bytes.extend(links.objects.iter().chain(&links.records).flat_map(|hash| hash.0));
        bytes.extend(body);
        let checksum = blake3::keyed_hash(&key.0, &bytes[HASH_BYTES..]);
        bytes[..HASH_BYTES].copy_from_slice(checksum.as_bytes());
        bytes
    }

    pub(crate) fn decode(key: Hash, bytes: Vec<u8>) -> Option<Self> {
        let (checksum, rest) = bytes.split_first_chunk::<HASH_BYTES>()?;
        let count = |at: usize| Some(u32::from_le_bytes(*rest.get(at..)?.first_chunk()?) as usize);
        let objects = count(0)?;
        let records = count(4)?;
        let is_sound = blake3::keyed_hash(&key.0, rest) == *checksum
            && bytes.len() >= LINKS_START + (objects + records) * HASH_BYTES;
        is_sound.then_some(Self { bytes, objects, records })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn links(&self) -> Links {
        let mut hashes = self.bytes[LINKS_START..].as_chunks().0.iter().copied().map(Hash);
        Links { objects: hashes.by_ref().take(self.objects).collect(), records: hashes.take(self.records).collect() }
    }

    pub fn body(&self) -> &[u8] {
        &self.bytes[LINKS_START + (self.objects + self.records) * HASH_BYTES..]
    }
}
