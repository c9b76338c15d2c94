from newleaf.cli import main

main()
