"""Which picture is a file, and which animal and day does it show? Only this package decides that.

Each image of a command is a `Picture`. These modules fill it in, in this order:

| Module | Rule |
|---|---|
| `told` | A pattern, a sheet and typed values say things about it. Of these, the later one holds. |
| `lookup` | A name in a sheet or a command means the one image whose path ends in that name. |
| `recognition` | It is the stored input that has its pixels, wherever it lies and whatever it is called. |
|  | A copy with another name, animal or day is a duplicate, and counts for no animal. |
|  | New pixels at a known path are a retake if the animal and day are the same, and else new. |
| `describing` | A value is what was said last. A repeated pattern or sheet undoes no correction. |
|  | A group belongs to the animal. `1` is the animal `01`, and other near spellings are refused. |
| `naming` | A new input gets a name in the tables and a stem for its files that no other input has. |

`relink` finds the files of stored inputs again, by their content.
"""
