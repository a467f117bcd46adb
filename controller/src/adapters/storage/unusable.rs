//! What stands in for a store that could not be opened.

use async_trait::async_trait;

use super::{StorageProvider, StorageStat};
use crate::error::{Error, Result};

/// Answers everything with one error, so that only what needs the store fails.
pub struct Unusable(pub Error);

#[async_trait]
impl StorageProvider for Unusable {
    async fn read(&self, _: &str) -> Result<Option<String>> {
        Err(self.0.clone())
    }

    async fn write(&self, _: &str, _: &str) -> Result<()> {
        Err(self.0.clone())
    }

    async fn append(&self, _: &str, _: &str) -> Result<()> {
        Err(self.0.clone())
    }

    async fn stat(&self, _: &str) -> Result<Option<StorageStat>> {
        Err(self.0.clone())
    }

    async fn list(&self, _: &str) -> Result<Vec<String>> {
        Err(self.0.clone())
    }

    async fn delete(&self, _: &str) -> Result<()> {
        Err(self.0.clone())
    }

    async fn delete_dir(&self, _: &str) -> Result<()> {
        Err(self.0.clone())
    }

    async fn mkdir(&self, _: &str) -> Result<()> {
        Err(self.0.clone())
    }

    async fn rename(&self, _: &str, _: &str) -> Result<()> {
        Err(self.0.clone())
    }

    async fn copy(&self, _: &str, _: &str) -> Result<()> {
        Err(self.0.clone())
    }
}
