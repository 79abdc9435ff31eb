"""The embedded graph database: a disposable index over a folder's snapshots, in LadybugDB."""
