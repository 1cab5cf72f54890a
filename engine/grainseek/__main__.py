from grainseek.cli import main

main()
