// Asked of both stores by test_same_answers.py. A blank line ends a query.

// Lists
MATCH (n:Node) RETURN n.id, n.prototype[0], n.prototype[1], n.prototype[-1], n.prototype[2], n.prototype[-3]

MATCH (n:Node) RETURN n.id, n.prototype[n.id - 3], n.prototype[$one]

MATCH (n:Node) WITH n.id AS k, range(10, 13) AS l RETURN k, l[k..], l[..k], l[-k..], l[1..-k], l[k..k + 2]

RETURN head([4, 5]), last([4, 5]), tail([4, 5]), size(tail([4])), reverse([1, 2, 3]), isEmpty([1]), [[1, 2], [3]][0][1]

MATCH (n:Node) RETURN n.id, [x IN n.prototype WHERE x > 0 | x * n.id] AS scaled, [x IN range(0, 3) WHERE x < n.id]

MATCH (n:Node) WHERE any(x IN n.prototype WHERE x < 0) AND none(x IN n.prototype WHERE x > 0.3) RETURN n.id

MATCH (a:Node {map: 'a', id: 0}), (b:Node {map: 'a'})
RETURN b.id, sqrt(reduce(s = 0.0, k IN range(0, 1) | s + (a.prototype[k] - b.prototype[k]) ^ 2)) AS gap

RETURN reduce(p = 1, x IN [2, 3, 4] | p * x), reduce(t = '', x IN ['a', 'b'] | t + x), [1] + [2, 3]

MATCH (n:Node) UNWIND n.prototype AS x RETURN n.map, max(x), reverse(collect(1))[0]

MATCH (i:Item)-->(n) WITH n, collect(i) AS items
RETURN n.id, size([i IN items WHERE i.age > 5]), any(i IN items WHERE i.id = '7'), reduce(s = 0, i IN items | s + toInteger(i.id))

UNWIND range(1, 7000) AS k WITH k % 3 AS part, collect({a: k}) AS maps
RETURN part, reduce(s = 0, x IN [m IN maps | m.a] | s + x), single(m IN maps WHERE m.a = 6998)

// Numbers
RETURN log(10), log10(1000), exp(2), e(), pi(), sqrt(2), 2 ^ 3, -7 / 2, -7 % 3, 7.0 / 2, .5

UNWIND [2.5, -2.5, 2.4, -0.6] AS x RETURN round(x), floor(x), ceil(x), toInteger(x), sign(x), round(x / 3, 2)

MATCH (i:Item) RETURN floor(i.age / 10) * 10 AS decade, toFloat(i.age) / 4, abs(i.age - 20)

RETURN toInteger('12'), toInteger('2.7'), toInteger('many'), toFloat('1e3'), toFloat('x'), toBoolean('true')

RETURN isNaN(sqrt(-1)), isNaN(1.0), 0 <= rand() < 1

MATCH (i:Item) WHERE 3 < i.age <= 22 RETURN i.map, i.id

// Text
MATCH (i:Item) RETURN DISTINCT i.nick, substring(i.nick, 0, 2), substring(i.nick, 1), substring(i.nick, 2, 9), substring(i.nick, 3)

MATCH (i:Item) RETURN DISTINCT i.nick + '!', i.nick + i.map, i.map + ':' + i.age, reverse(i.nick), size(i.nick)

RETURN split('a,b,,c', ','), split('a--b', '--')[1], replace('aba', 'a', ''), left('héllo', 2), right('héllo', 4)

MATCH (i:Item) WHERE toLower(i.nick) STARTS WITH 'a' OR i.nick ENDS WITH '本語' OR trim(i.nick) =~ 'C.' RETURN i.map, i.id

MATCH (i:Item) RETURN DISTINCT i.nick, i.nick CONTAINS $empty, i.nick CONTAINS 'n', toUpper(i.nick)

RETURN toString(2.5), toString(2.0), toString(10), toString(true), toString(date('2020-01-02')), toString('x')

RETURN 'log(x)[0] MATCH {0}' AS text, $tricky AS given, "it's" + $tricky AS both

// Times
MATCH (i:Item) RETURN i.seen.year, i.seen.quarter, i.seen.month, i.seen.hour, i.day.day, i.day.dayOfWeek

MATCH (i:Item) WITH i.seen AS t WHERE t.month IN [12, 1, 2] RETURN t, date(t)

MATCH (i:Item) WHERE localdatetime('2020-03-03T02:00') <= i.seen < localdatetime('2020-06-01T00:00:00') RETURN i.map, i.id

MATCH (i:Item) WHERE i.day > date({year: 2020, month: 9, day: 3}) RETURN i.day + duration('P1M2D'), i.seen - duration({hours: 30})

MATCH (i:Item) RETURN date.truncate('quarter', i.day) AS quarter, max(i.seen.hour), count(*)

MATCH (i:Item) WHERE i.seen >= $tokyo AND i.day < $day RETURN i.map, i.id

MATCH (i:Item) WHERE i.seen > localdatetime($iso) RETURN count(*)

// Aggregates, order and null
MATCH (i:Item) RETURN count(*), count(i.age), count(DISTINCT i.age), sum(i.age), avg(i.age), min(i.nick), max(i.age)

MATCH (i:Item {map: 'none'}) RETURN count(*), sum(i.age), avg(i.age), collect(i.age), max(i.age)

MATCH (i:Item) RETURN i.ok, stDev(i.age), stDevP(i.age + 1000000000), sum(DISTINCT i.age)

MATCH (i:Item) RETURN percentileCont(i.age, 0.3), percentileDisc(i.age, 0.5)

MATCH (i:Item) RETURN i.ok, count(*), sum(i.age) ORDER BY sum(i.age) DESC, i.ok

MATCH (i:Item) RETURN DISTINCT i.age ORDER BY i.age DESC

MATCH (i:Item) RETURN i.nick ORDER BY i.nick SKIP $one LIMIT $hundred

MATCH (n:Node {map: 'b'}) WITH n.id AS k ORDER BY k DESC RETURN collect(k)

MATCH (:Item)-[e:MAPS_TO]->(:Node) WITH e ORDER BY e.error DESC LIMIT 3 RETURN avg(e.error)

MATCH (s:Sequence)-[v:VISITS]->(n) WITH s, n ORDER BY v.step DESC RETURN s.map, collect(n.id)[..3] AS last

MATCH (i:Item)-->(n) WITH n, count(*) AS items WHERE items > 2 RETURN n.map, n.id, items

MATCH (i:Item)-->(n:Node) WITH DISTINCT n RETURN count(*)

MATCH (i:Item) RETURN coalesce(i.age, -1), CASE WHEN i.age > 10 THEN 'old' WHEN i.ok THEN 'fine' END + '.', i.ok XOR true

MATCH (i:Item) WHERE NOT i.age IN $ages AND i.nick IS NOT NULL RETURN CASE i.age WHEN 40 THEN 1 ELSE 0 END AS forty

MATCH (n:Node) OPTIONAL MATCH (n)<-[e]-(i:Item {age: 40}) RETURN n.map, n.id, i.id, labels(i), type(e), count(i)

MATCH (m:Map) RETURN m.name AS name UNION MATCH (i:Item) RETURN i.map AS name

// An edge is used once in a MATCH
MATCH (a:Node)-[:LINK]->(b)-[:LINK]->(c) RETURN a.map, a.id, b.id, c.id

MATCH (i:Item {map: 'a', id: '1'})-->(n)<--(other:Item) RETURN other.id

MATCH (a:Node)-[e:LINK]->(b), (b)-[f:LINK]->(a) RETURN count(*)

MATCH (a:Node)-[e:LINK]->(b) MATCH (b)-[f:LINK]->(a) RETURN count(*)

MATCH (a:Node {map: 'a'})-[:LINK*..3]->(b) RETURN a.id, b.id, count(*)

MATCH (a:Node {map: 'a', id: 1})-[:LINK*0..2]->(b)-[:LINK]->(c) RETURN b.id, c.id

MATCH (:Node {map: 'a', id: 1})-[:LINK*1..2]->(b)-[:LINK*2]->(c) RETURN b.id, c.id

MATCH (a:Node {map: 'a'}) OPTIONAL MATCH (a)-[:LINK]->(a)-[:LINK]->(b:Node {id: 1}) RETURN a.id, b.id

// A self-loop is found once
MATCH (a:Node)-[:LINK]-(b) RETURN a.map, a.id, count(b) AS degree

MATCH (a:Node {map: 'b', id: 2})-[e:LINK]-(b) WHERE e.weight > 0 RETURN b.id, e.weight, type(e)

MATCH (:Item {map: 'a'})-->(n) WITH n MATCH (n)-[:LINK]-(m) RETURN n.id, m.id

MATCH (:Item {map: 'a'})-->(n) MATCH (n)-[:LINK]-(m) RETURN count(*)

UNWIND [1, 1, 2] AS k MATCH (:Node {map: 'a', id: k})-[:LINK]-()-[:LINK]-(c) RETURN k, c.id

MATCH (a:Node {map: 'a'})-[:LINK*1..2]-(b) RETURN a.id, b.id, count(*)

// Paths and subqueries
MATCH p = (:Node {map: 'a', id: 0})-[:LINK*2..3]->(:Node {id: 2}) RETURN [n IN nodes(p) | n.id], length(p), nodes(p)[1].id

MATCH p = (:Item {map: 'a', id: '1'})-->()-[:LINK]->()-[:LINK]->(c) RETURN [n IN nodes(p)[1..] | n.map], length(p)

MATCH p = (:Node {map: 'a', id: 0})-[:LINK]->()-[:LINK]->(c) RETURN [n IN nodes(p) | n.id]

MATCH (:Node {map: 'a', id: 0})-[hops:LINK*1..2]->(b) WHERE all(e IN hops WHERE e.weight > 0.1)
RETURN b.id, size(hops), hops[0].weight, reduce(sum = 0.0, e IN hops | sum + e.weight) AS total

MATCH p = shortestPath((a:Node {map: 'b', id: 0})-[:LINK*]->(b:Node {map: 'b', id: 5})) RETURN [n IN nodes(p) | n.id]

MATCH (a:Node {map: 'a', id: 0}), (b:Node {map: 'a'}) WHERE a <> b MATCH p = allShortestPaths((a)-[:LINK*..3]->(b)) RETURN b.id, length(p)

MATCH (n:Node) WHERE NOT (n)<-[:MAPS_TO]-(:Item {age: 40}) AND EXISTS { (n)<--(:Item) } RETURN n.map, n.id

MATCH (n:Node) RETURN n.map, n.id, COUNT { (n)-[:LINK]->()-[:LINK]->(m) WHERE m.id >= n.id } AS onward

MATCH (n:Node) WHERE EXISTS { MATCH (n)<--(i:Item) WHERE i.age > 30 RETURN i } RETURN n.map, n.id

MATCH (n:Node {id: 0}) OPTIONAL MATCH (n)<--(i:Item {id: '5', map: 'b'}) RETURN n.map, i {.id}.id, i

MATCH (a:Node WHERE a.id > 2)-[e:LINK WHERE e.weight > 0.5]->(b) RETURN startNode(e).id, endNode(e).id

// Names and whole things
MATCH (n:Node) WITH n.id AS n, n.id + 1 AS N RETURN sum(n), sum(N)

MATCH (n:Node) WITH n.id AS end, n.map AS group, n.id * 2 AS order WHERE end > 3 RETURN group, end, order AS `a b` ORDER BY order DESC, group

MATCH (i:Item)-->()<--(j:Item) WITH i.id AS a, j.id AS b RETURN *

MATCH (v {map: 'a'}) WHERE v:Item OR v:Sequence RETURN labels(v), labels(v)[0] AS label, count(*)

MATCH (v {map: 'a'}) WITH v MATCH (v:Item) RETURN count(*)

MATCH (i:Item)-->(n:Node) MATCH (n:Node {id: 1})-[:LINK]->(m:Node), (m:Node)<--(:Sequence) RETURN i.map, i.id, m.id

MATCH (i:Item {map: 'a'}) RETURN i {.age, .id, next: i.age + 1} AS some, i['nick'], {k: i.id}.k

MATCH (i:Item {map: 'a', id: '0'})-[e]->(n) RETURN i, e, n

MATCH p = (:Map {name: 'a'})-[:HAS]->(:Node {id: 0})-[:LINK]->(:Node {id: 1}) RETURN nodes(p)[2], relationships(p)[1].weight

MATCH p = (:Node {map: 'a', id: 0})-[:LINK]->(:Node {id: 1}) RETURN p

CALL db.relationshipTypes() YIELD relationshipType AS name WHERE name IN ['LINK', 'HAS'] RETURN name ORDER BY name

// Parameters
RETURN $hundred + $fifty, $hundred * $hundred * $hundred, $fifty - $hundred, -$one, $limits.low * $limits.high

UNWIND $rows AS row MATCH (n:Node {map: row.map, id: row.id}) RETURN n.id, row.id * row.big

MATCH (n:Node) WHERE ($nothing IS NULL OR n.map = $nothing) AND NOT n.id IN $none RETURN count(*), $grid[1][0] * $grid[0][1]
