"""The embedded graph database, ArcadeDB: a disposable index over the snapshots of a folder."""
