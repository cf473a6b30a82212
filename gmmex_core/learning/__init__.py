"""From exemplars to filters: mining, the two solvers and the line search."""
