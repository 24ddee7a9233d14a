//! Runs that were refused before they had a folder. Each leaves an unlisted, failed run, so that `latest` and its name
//! do not go on meaning an earlier run that passed.

use crate::{Error, Manifest, Run, Status, Store, Writer, private};

const REFUSED: &str = "refused";

impl Store {
    /// Records a refusal in place of any earlier one of that name. A store that does not exist is not created for it.
    pub fn record_refusal(&self, manifest: Manifest) -> Result<(), Error> {
        if !self.root.exists() {
            return Ok(());
        }
        self.forget_refusals(|earlier| earlier.name == manifest.name)?;
        let folder = self.subfolder(REFUSED)?.join(&manifest.id);
        private::create_dir_all(&folder)?;
        Writer::create(&folder, Manifest { status: Status::Failed, ..manifest })?;
        Ok(())
    }

    /// Removes the refusals that `is_outdated` picks.
    pub fn forget_refusals(&self, is_outdated: impl Fn(&Manifest) -> bool) -> Result<(), Error> {
        for refusal in Self::list_in(&self.root.join(REFUSED))?.0 {
            if is_outdated(refusal.manifest()) {
                // Another process may have been first.
                let _ = fs_err::remove_dir_all(refusal.folder());
            }
        }
        Ok(())
    }

    /// Every run and every refusal, newest first.
    pub fn attempts(&self) -> Result<Vec<Run>, Error> {
        let mut attempts = self.list()?.0;
        attempts.extend(Self::list_in(&self.root.join(REFUSED))?.0);
        attempts.sort_by_key(|run| std::cmp::Reverse(run.manifest().started_ms));
        Ok(attempts)
    }
}
