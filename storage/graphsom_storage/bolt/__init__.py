"""A store on a server that speaks Bolt and Cypher, such as Neo4j."""

from graphsom_storage.bolt.server import BoltStorage

__all__ = ["BoltStorage"]
