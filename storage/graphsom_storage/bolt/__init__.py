"""A store on a server that speaks Bolt and Cypher, such as Neo4j."""
