"""Finding classes in unlabelled traffic. `find.find_groups` runs the stages, which are in this order:

copies     set near copies aside
space      place every input, so that those of one class lie together (with projection)
graph      link each input to its nearest neighbours, which vote on its group (placed has the anchors' part)
fragments  cut the traffic into small, pure groups
joining    join those to each other and to classes, with a vote after each round
judging    say which groups are new classes, and which inputs belong to each

`weights` has the settings and the scorers that the stages decide by. docs/research/discovery.md has the method.
"""
