//! The part of a first pipeline that converts a file's tracks, if they are in an experiment's own form.

use cutflow_api::events::TableEvents;
use cutflow_kinds::{StoredTracks, stored_tracks};
use cutflow_table::Schema;

/// Each is empty if the file has no such tracks.
#[derive(Default)]
pub struct TrackConversion {
    /// More settings for `read`.
    pub reading: &'static str,
    pub stage: String,
    pub advice: String,
}

impl TrackConversion {
    pub fn of(file: &Schema) -> Self {
        let Some(StoredTracks { form, settings, needs_editing }) = stored_tracks(file) else { return Self::default() };
        let mut lines =
            Vec::from_iter(["tracks:", "  uses: convert_tracks", "  in: selected", "  with:"].map(str::to_owned));
        lines.extend(settings.iter().map(|(name, value)| format!("    {name}: {value}")));
        let margin = if needs_editing { "\n  # " } else { "\n  " };
        let has_id = TableEvents::default().id(file).is_some();
        let remark = if needs_editing { " It is in comments until you have checked its settings." } else { "" };
        Self {
            reading: if has_id { "" } else { "\n      index: true" },
            stage: format!("{margin}{}\n", lines.join(margin)),
            advice: format!(
                "\nIts tracks are in the form `{form}`, which the stage `tracks` converts for the fits.{remark}"
            ),
        }
    }
}
