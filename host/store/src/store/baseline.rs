//! A run keeps a copy of its baseline, so that nothing which happens elsewhere can change its verdict.

use std::path::Path;

use crate::{Error, MANIFEST, Manifest, RESULTS, ROW_KEYS, ROWS, Run, Writer, private, shared_rows};

const BASELINE: &str = "baseline";

impl Writer {
    /// Copies the rows and results of `baseline` into the run's folder.
    pub fn keep_baseline(&self, baseline: &Run) -> Result<(), Error> {
        let folder = self.run().folder().join(BASELINE);
        private::create_dir_all(&folder)?;
        // The reverse of the order of writing, so that even the copy of a run that is still going is whole.
        for name in [RESULTS, ROW_KEYS] {
            let mut original = fs_err::File::open(baseline.folder().join(name))?;
            let mut copy = private::creating().write(true).open(folder.join(name))?;
            std::io::copy(original.file_mut(), copy.file_mut())?;
        }
        shared_rows::link_or_copy(baseline, &folder.join(ROWS))?;
        Manifest { baseline: None, ..baseline.manifest().clone() }.write(&folder.join(MANIFEST))
    }
}

impl Run {
    /// The run that its regression gates compare with. A path in the manifest is never followed, as a folder from
    /// elsewhere could name any of the user's runs.
    pub fn baseline(&self) -> Option<Run> {
        let recorded = self.manifest().baseline.as_deref()?;
        let copy = self.folder().join(BASELINE);
        if copy.join(MANIFEST).exists() {
            return Run::open(&copy).ok();
        }
        // Folders without a copy record a path that ends in the baseline's id.
        self.neighbour(recorded.rsplit(['/', '\\']).next()?)
    }

    /// The run `id` in the store that this one lies in.
    fn neighbour(&self, id: &str) -> Option<Run> {
        let folder = self.folder().canonicalize().ok()?;
        let runs = folder.parent().filter(|parent| parent.ends_with("runs"))?;
        if !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return None;
        }
        let places = [runs.join(id), runs.with_file_name("imported").join(id)];
        let place = places.iter().find(|place| exists_without_links(place))?;
        Run::open(place).ok().filter(|run| run.manifest().id == id)
    }
}

fn exists_without_links(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}
