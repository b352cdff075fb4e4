//! Serves small reads that follow one another from one larger read.

use std::io;

use parking_lot::Mutex;

use crate::{ReadAt, SharedFile};

/// A page, which the system reads in any case.
const WINDOW_BYTES: usize = 4096;
const WINDOWS: usize = 4;

/// It is for one thread that follows a chain of small records, such as the folders of a ROOT file.
pub struct ReadAhead {
    file: SharedFile,
    /// The last few, each with its position.
    windows: Mutex<Vec<(u64, Vec<u8>)>>,
}

impl ReadAhead {
    pub fn of(file: SharedFile) -> SharedFile {
        std::sync::Arc::new(Self { file, windows: Mutex::default() })
    }
}

impl ReadAt for ReadAhead {
    fn length(&self) -> u64 {
        self.file.length()
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        let window_bytes = self.length().saturating_sub(position).min(WINDOW_BYTES as u64) as usize;
        if buffer.len() > window_bytes {
            return self.file.read_at(position, buffer);
        }
        let mut windows = self.windows.lock();
        for (start, bytes) in windows.iter() {
            let rest = position.checked_sub(*start).and_then(|offset| bytes.get(offset as usize..));
            if let Some(wanted) = rest.and_then(|rest| rest.get(..buffer.len())) {
                buffer.copy_from_slice(wanted);
                return Ok(());
            }
        }
        let mut bytes = vec![0; window_bytes];
        self.file.read_at(position, &mut bytes)?;
        buffer.copy_from_slice(&bytes[..buffer.len()]);
        if windows.len() == WINDOWS {
            windows.remove(0);
        }
        windows.push((position, bytes));
        Ok(())
    }
}
