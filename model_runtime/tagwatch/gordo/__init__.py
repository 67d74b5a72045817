"""Moving in from Gordo: its projects as Fleets and Machines, and its routes over Tagwatch's scoring."""
