from tagwatch.cli import main

main()
